#include "harness/import/osu_log.hpp"

#include <map>
#include <span>
#include <utility>

#include <fmt/core.h>
#include <re2/re2.h>

namespace lockstep {
namespace {

constexpr double microsecond = 1e-6;

std::string lower_case(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// Returns the collective that a banner names. The name is empty if the benchmark times no
/// collective, or one whose sizes vary by rank.
std::string collective_in(const std::string& title) {
  static const std::map<std::string, std::string, std::less<>> names{
      {"allreduce", "all_reduce"},
      {"allgather", "all_gather"},
      {"reduce_scatter", "reduce_scatter"},
      {"reduce_scatter_block", "reduce_scatter"},
      {"broadcast", "broadcast"},
      {"bcast", "broadcast"},
      {"reduce", "reduce"},
      {"all-to-all", "alltoall"},
      {"alltoall", "alltoall"},
      {"gather", "gather"},
      {"scatter", "scatter"}};
  const std::string words = lower_case(title);
  if (words.find("neighbor") != std::string::npos) return "";
  for (const std::string_view word : words_of(words)) {
    if (const auto found = names.find(word); found != names.end()) return found->second;
  }
  return "";
}

std::string target_in(const std::string& title) {
  const std::string words = lower_case(title);
  std::string target = words.starts_with("nccl") ? "nccl" : words.substr(0, words.find(' '));
  if (words.find("non-blocking") != std::string::npos) target += "-nonblocking";
  if (words.find("persistent") != std::string::npos) target += "-persistent";
  return target.empty() ? "mpi" : target;
}

std::string dtype_of(const std::string& datatype, bool reduces) {
  static const std::map<std::string, std::string> names{
      {"MPI_CHAR", "i8"}, {"MPI_INT", "i32"}, {"MPI_FLOAT", "f32"}, {"MPI_DOUBLE", "f64"}};
  // Before version 7, OSU printed no datatype and always used these.
  if (datatype.empty()) return reduces ? "f32" : "i8";
  return names.contains(datatype) ? names.at(datatype) : datatype;
}

/// Whether the line ends with the fields of a row, even if other text comes before them or is
/// joined to the size.
bool ends_like_a_row(const std::vector<std::string_view>& words, std::size_t columns,
                     std::size_t time_column) {
  static const RE2 time(R"(-?(?:\d+\.\d\d|nan|inf))");
  if (words.size() < columns) return false;
  const auto row = std::span(words).last(columns);
  return std::isdigit(static_cast<unsigned char>(row[0].back())) != 0 &&
         RE2::FullMatch(std::string(row[time_column]), time);
}

}  // namespace

void OsuLogReader::take(const LogLine& line) {
  static const RE2 banner(R"(#\s*OSU\s+(\S.{0,100}?)(?:\s+v[\d.]+\S*)?\s*$)", RE2::Latin1);
  static const RE2 datatype(R"(#\s*Datatype:\s*(\w+))", RE2::Latin1);
  static const RE2 header(R"((#\s*Size)\s.*\()", RE2::Latin1);
  if (line.text.find('#') == std::string::npos) return take_row(line);
  std::string text;
  re2::StringPiece start;
  if (RE2::PartialMatch(line.text, banner, &text)) {
    end_banner();
    banner_ = {.line = line.number, .title = printable(text), .time = time_in(line.text)};
  } else if (banner_ && RE2::PartialMatch(line.text, datatype, &text)) {
    end_table();
    banner_->datatype = text;
    banner_->has_table = false;
  } else if (RE2::PartialMatch(line.text, header, &start)) {
    start_table(line, static_cast<std::size_t>(start.data() - line.text.data()));
  } else if (line.text.find("algbw") != std::string::npos) {
    end_table();
  } else {
    take_row(line);
  }
}

void OsuLogReader::finish() { end_banner(); }

void OsuLogReader::end_banner() {
  end_table();
  if (banner_ && !banner_->has_table) {
    const bool wanted = !collective_in(banner_->title).empty();
    log_.warn(
        banner_->line,
        fmt::format("'{}' {}", banner_->title,
                    wanted ? "has no table"
                           : "does not time a collective over a range of sizes, and is left out"));
    log_.results.lost_runs = log_.results.lost_runs || wanted;
  }
  banner_.reset();
}

void OsuLogReader::end_table() {
  if (!table_) return;
  if (table_->sweep.measurements.empty()) {
    log_.warn(table_->line, "this table has no rows");
    log_.results.lost_runs = true;
  } else {
    log_.results.sweeps.push_back(std::move(table_->sweep));
  }
  table_.reset();
}

void OsuLogReader::start_table(const LogLine& line, std::size_t hash) {
  static const RE2 column(R"(\s*(Size|Iterations|Validation|[^\s(][^(]*\([^)]*\)|\S+))",
                          RE2::Latin1);
  end_table();
  // A banner that already has a table is not this table's. This one's must have been cut off.
  if (banner_ && banner_->has_table) banner_.reset();
  Table table{.prefix_words = words_of(line.text.substr(0, hash)).size(), .line = line.number};
  re2::StringPiece rest(line.text);
  rest.remove_prefix(hash + 1);
  for (std::string name; RE2::Consume(&rest, column, &name);) table.columns.push_back(name);
  // For a non-blocking test, "Pure Comm" is used, because its overall time includes computation.
  const auto time =
      std::find_if(table.columns.begin(), table.columns.end(), [](const std::string& name) {
        return name.starts_with("Avg Latency") || name.starts_with("Pure Comm");
      });
  const std::string collective = banner_ ? collective_in(banner_->title) : log_.hints.collective;
  if (banner_ && collective.empty()) return;
  if (time == table.columns.end())
    return log_.warn(line.number, "this table has no average latency, and is left out");
  if (collective.empty())
    log_.refuse(line.number,
                "this table has no OSU banner above it; name its collective with --collective");
  if (!log_.hints.ranks)
    log_.refuse(line.number, "OSU does not print how many ranks ran; give that with --ranks");

  if (!banner_) banner_ = {.line = line.number};
  banner_->has_table = true;
  table.time_column = static_cast<std::size_t>(time - table.columns.begin());
  Sweep& sweep = table.sweep =
      log_.new_sweep(banner_->line, target_in(banner_->title), banner_->time);
  const bool reduces = is_reduction(collective);
  sweep.collective = collective;
  sweep.ranks = *log_.hints.ranks;
  sweep.dtype = dtype_of(banner_->datatype, reduces);
  sweep.op = reduces ? "sum" : "none";
  table_ = std::move(table);
}

void OsuLogReader::take_row(const LogLine& line) {
  if (!table_) return;
  Sweep& sweep = table_->sweep;
  if (line.text.find("DATA VALIDATION ERROR") != std::string::npos) sweep.verdict = Status::fail;
  const std::vector<std::string_view> words = words_of(line.text);
  const std::vector<std::string>& columns = table_->columns;
  const auto fields = std::span(words).subspan(std::min(table_->prefix_words, words.size()));
  const std::optional<std::uint64_t> size =
      fields.empty() ? std::nullopt : whole_number_in(fields[0]);
  if (!size || (fields.size() > 1 && std::isdigit(static_cast<unsigned char>(fields[1][0])) == 0)) {
    if (!ends_like_a_row(words, columns.size(), table_->time_column)) return;
    table_->last_size.reset();
    return log_.warn(line.number, "looks like a row, but cannot be read, and is left out");
  }
  // Sizes double from row to row, so a gap reveals a row that other output has garbled.
  const std::uint64_t before = std::exchange(table_->last_size, size).value_or(0);
  if (before > 0 && *size / 2 > before)
    log_.warn(line.number, fmt::format("there is no row between {} and {} bytes", before, *size));

  const std::string_view time = fields.size() >= columns.size() ? fields[table_->time_column] : "";
  // Times have two decimals, so fewer at the very end of a log means that digits were cut off.
  const bool cut =
      line.unfinished && table_->time_column + 1 == fields.size() && rounding_of(time) > 0.0051;
  const double seconds = finite_number_in(time).value_or(0) * microsecond;
  if (cut || seconds > 1e9 || seconds < 1e-12 || *size > UINT64_MAX >> 24) {
    if (line.unfinished) sweep.complete = false;
    if (line.unfinished && sweep.verdict == Status::pass) sweep.verdict = Status::skipped;
    return log_.warn(
        line.number,
        fmt::format("the row for {} bytes is cut off or damaged, and is left out", *size));
  }
  // For these collectives OSU prints the size of one rank's chunk, not of the whole buffer.
  const bool shared = sweep.collective == "all_gather" || sweep.collective == "alltoall" ||
                      sweep.collective == "gather" || sweep.collective == "scatter";
  const std::uint64_t bytes = *size * static_cast<std::uint64_t>(shared ? sweep.ranks : 1);
  if (!sweep.measurements.empty() && bytes <= sweep.measurements.back().bytes) {
    log_.warn(line.number,
              "the sizes start again with no header, so the rows from here are left out");
    return end_table();
  }
  if (sweep.measurements.size() == max_log_rows)
    log_.refuse(line.number, "has more than the limit of 1,000,000 rows");

  Measurement& m = sweep.add(bytes, false, seconds);
  m.rounding = rounding_of(time) * microsecond;
  m.line = line.number;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto value = finite_number_in(fields[i]);
    if (columns[i].starts_with("P99") && value) m.p99 = *value * microsecond;
    if (columns[i] != "Validation") continue;
    if (fields[i] == "Pass") m.wrong = 0;
    if (fields[i].starts_with("F")) m.wrong = 1;
  }
  if (m.wrong == 1) sweep.verdict = Status::fail;
}

}  // namespace lockstep
