#include "harness/import/osu_log.hpp"

#include <utility>

#include <fmt/core.h>
#include <re2/re2.h>

#include "collectives/support/text.hpp"
#include "harness/import/mpi_names.hpp"

namespace lockstep {
namespace {

/// Returns the collective that a banner names, unless it runs only among neighbours.
std::optional<MpiCollective> collective_in(const std::string& title) {
  if (lower_case(title).find("neighbor") != std::string::npos) return std::nullopt;
  for (const std::string_view word : words_of(title)) {
    if (auto collective = mpi_collective_named(word)) return collective;
  }
  return std::nullopt;
}

std::string target_in(const std::string& title) {
  const std::string words = lower_case(title);
  std::string target = words.starts_with("nccl") ? "nccl" : words.substr(0, words.find(' '));
  if (words.find("non-blocking") != std::string::npos) target += "-nonblocking";
  if (words.find("persistent") != std::string::npos) target += "-persistent";
  return target.empty() ? "mpi" : target;
}

/// Returns nothing if no column has the time of the collective.
std::optional<TableShape> osu_shape(const std::vector<std::string>& columns) {
  using Column = TableShape::Column;
  // For a non-blocking test, "Pure Comm" is used, because its overall time includes computation.
  std::optional<std::size_t> time = column_starting(columns, "Avg Latency");
  if (!time) time = column_starting(columns, "Pure Comm");
  if (!time) return std::nullopt;
  TableShape shape{.time_column = *time};
  for (const std::string& name : columns) {
    shape.columns.push_back(name.ends_with(')')    ? Column::figure
                            : name == "Validation" ? Column::word
                                                   : Column::whole_number);
  }
  const auto least = column_starting(columns, "Min ");
  const auto most = column_starting(columns, "Max ");
  if (least && most) shape.ascending = {*least, *time, *most};
  return shape;
}

}  // namespace

bool OsuLogReader::take(const LogLine& line) {
  static const RE2 banner(R"(#\s*OSU\s+(\S.{0,100}?)(?:\s+v[\d.]+\S*)?\s*$)", RE2::Latin1);
  static const RE2 datatype(R"(#\s*Datatype:\s*(\w+))", RE2::Latin1);
  static const RE2 header(R"((#\s*Size)\s.*\()", RE2::Latin1);
  const bool has_hash = line.text.find('#') != std::string::npos;
  std::string text;
  re2::StringPiece start;
  if (has_hash && RE2::PartialMatch(line.text, banner, &text)) {
    finish();
    banner_ = {.line = line.number, .title = printable(text), .time = time_in(line.text)};
  } else if (has_hash && banner_ && RE2::PartialMatch(line.text, datatype, &text)) {
    end_table();
    banner_->datatype = text;
    banner_->has_table = false;
  } else if (has_hash && RE2::PartialMatch(line.text, header, &start)) {
    start_table(line, static_cast<std::size_t>(start.data() - line.text.data()));
  } else {
    take_row(line);
    take_failure(line);
    return false;
  }
  return banner_.has_value();
}

void OsuLogReader::finish() {
  end_table();
  if (banner_ && !banner_->has_table) {
    const bool wanted = collective_in(banner_->title).has_value();
    log_.warn(banner_->line,
              fmt::format("'{}' {}", banner_->title, wanted ? "has no table" : unknown_benchmark));
    log_.results.lost_runs = log_.results.lost_runs || wanted;
  }
  banner_.reset();
}

void OsuLogReader::end_table() {
  if (!table_) return;
  table_->sweep.complete = table_->rows.finish();
  log_.add_table(table_->line, std::move(table_->sweep));
  table_.reset();
}

void OsuLogReader::start_table(const LogLine& line, std::size_t hash) {
  static const RE2 column(
      R"(\s*(Size|Iterations|Validation|Errors|Transmit Size|[A-Za-z][\w. ]*\([^)]*\)))",
      RE2::Latin1);
  end_table();
  // A banner that already has a table is not this table's. This one's must have been cut off.
  if (banner_ && banner_->has_table) banner_.reset();
  std::vector<std::string> columns;
  re2::StringPiece rest(line.text);
  rest.remove_prefix(hash + 1);
  for (std::string name; RE2::Consume(&rest, column, &name);) columns.push_back(name);
  const std::optional<MpiCollective> collective =
      banner_ ? collective_in(banner_->title) : MpiCollective{log_.hints.collective};
  if (!collective) return;
  std::optional<TableShape> shape = osu_shape(columns);
  if (!shape) return log_.warn(line.number, "this table has no average latency, and is left out");
  shape->may_have_more_columns = !words_of({rest.data(), rest.size()}).empty();
  if (collective->name.empty())
    log_.refuse(line.number,
                "this table has no OSU banner above it; name its collective with --collective");
  if (!log_.hints.ranks)
    log_.refuse(line.number, "OSU does not print how many ranks ran; give that with --ranks");

  if (!banner_) banner_ = {.line = line.number};
  banner_->has_table = true;
  Sweep sweep = log_.new_sweep(banner_->line, target_in(banner_->title), banner_->time);
  if (collective->is_vector) sweep.target += "-vector";
  const bool reduces = is_reduction(collective->name);
  sweep.collective = collective->name;
  sweep.ranks = *log_.hints.ranks;
  // Before version 7, OSU printed no datatype and always used these.
  const char* usual_dtype = reduces ? "f32" : "i8";
  sweep.dtype = banner_->datatype.empty() ? usual_dtype : dtype_of_mpi(banner_->datatype);
  sweep.op = reduces ? "sum" : "none";
  sweep.over_ranks = OverRanks::mean;
  table_.emplace(
      Table{std::move(columns), {log_, line, hash, *shape}, std::move(sweep), line.number});
}

void OsuLogReader::take_row(const LogLine& line) {
  if (!table_) return;
  std::optional<TableRow> row = table_->rows.take(line);
  if (!row || !row->seconds) return;
  Sweep& sweep = table_->sweep;
  const std::vector<std::string>& columns = table_->columns;
  // With a derived datatype, only a part of the buffer is sent.
  if (const auto sent = column_starting(columns, "Transmit Size"))
    row->size = std::min(row->size, whole_number_in(row->fields[*sent]).value_or(0));
  // OSU prints the size of one rank's chunk, except in a reduce-scatter.
  const int chunks = sweep.collective == "reduce_scatter"
                         ? 1
                         : chunks_in_larger_buffer(sweep.collective, sweep.ranks);
  Measurement& m = add_row(sweep, *row, chunks);
  if (const auto p99 = column_starting(columns, "P99")) {
    if (const auto value = finite_number_in(row->fields[*p99])) m.p99 = *value * 1e-6;
  }
  if (const auto validation = column_starting(columns, "Validation")) {
    if (row->fields[*validation] == "Pass") m.wrong = 0;
    if (row->fields[*validation].starts_with('F')) m.wrong = 1;
  }
  if (const auto errors = column_starting(columns, "Errors"))
    m.wrong = whole_number_in(row->fields[*errors]);
  if (m.wrong > 0) sweep.verdict = Status::fail;
}

/// Wrong results count even where their row or their whole table is left out.
void OsuLogReader::take_failure(const LogLine& line) {
  static const RE2 failed_row(R"(\.\d\d\s+(?:\d+\s+)?Fail\b)", RE2::Latin1);
  const bool has_verdicts = table_ ? contains(table_->columns, "Validation") : banner_.has_value();
  if (line.text.find("DATA VALIDATION ERROR") == std::string::npos &&
      !(has_verdicts && RE2::PartialMatch(line.text, failed_row)))
    return;
  if (table_) {
    table_->sweep.verdict = Status::fail;
  } else {
    log_.report_wrong_results(line.number);
  }
}

}  // namespace lockstep
