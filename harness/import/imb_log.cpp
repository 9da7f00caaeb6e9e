#include "harness/import/imb_log.hpp"

#include <array>
#include <utility>

#include <fmt/core.h>
#include <re2/re2.h>

#include "harness/import/mpi_names.hpp"

namespace lockstep {
namespace {

constexpr int max_imb_ranks = 1 << 24;

struct ImbBenchmark {
  MpiCollective collective;
  std::string target = "mpi";
  /// What tells this benchmark from another of the same collective in one run, such as "-vector".
  std::string variant{};
};

bool remove_ending(std::string& word, std::string_view ending) {
  if (!word.ends_with(ending)) return false;
  word.resize(word.size() - ending.size());
  return true;
}

/// Reads a name such as "Allgatherv", "Iallreduce_pure" or "Bcast_persist".
std::optional<ImbBenchmark> imb_benchmark_named(std::string name) {
  const bool pure = remove_ending(name, "_pure");
  const bool persistent = remove_ending(name, "_persist");
  const bool nonblocking = name.starts_with('I');
  const std::optional<MpiCollective> collective =
      mpi_collective_named(name.substr(nonblocking ? 1 : 0));
  if (!collective) return std::nullopt;
  ImbBenchmark benchmark{*collective};
  if (nonblocking) benchmark.target += "-nonblocking";
  if (persistent) benchmark.target += "-persistent";
  if (collective->is_vector) benchmark.variant += "-vector";
  if (name.ends_with("_block")) benchmark.variant += "-block";
  if (pure) benchmark.variant += "-pure";
  return benchmark;
}

/// Returns the column with the collective's time. The non-blocking benchmarks have no t_max, and
/// only their t_pure is free of computation.
std::optional<std::size_t> imb_time_column(const std::vector<std::string>& columns) {
  const std::optional<std::size_t> slowest = column_starting(columns, "t_max[usec]");
  return slowest ? slowest : column_starting(columns, "t_pure[usec]");
}

TableShape imb_shape(const std::vector<std::string>& columns, bool chosen_sizes) {
  using Column = TableShape::Column;
  const bool has_groups = columns[0] == "Group";
  TableShape shape{
      .size_column = has_groups ? 1U : 0U,
      .time_column =
          imb_time_column(columns).value_or(column_starting(columns, "t[usec]").value_or(2)),
      .sizes = chosen_sizes ? TableShape::Sizes::chosen : TableShape::Sizes::maybe_chosen,
      .repeats_sizes = has_groups};
  for (const std::string& name : columns)
    shape.columns.push_back(name == "Group" || name[0] == '#' ? Column::whole_number
                                                              : Column::figure);
  for (const char* name : {"t_min", "t_avg", "t_max"}) {
    if (const auto column = column_starting(columns, name)) shape.ascending.push_back(*column);
  }
  return shape;
}

/// Reads a date such as "Thu Sep  4 13:20:07 2008". It has no time zone, so it is taken as UTC.
std::optional<std::time_t> imb_date(const std::string& text) {
  std::tm parts{};
  if (::strptime(text.c_str(), "%a %b %d %H:%M:%S %Y", &parts) == nullptr || parts.tm_year < 70)
    return std::nullopt;
  return ::timegm(&parts);
}

}  // namespace

bool ImbLogReader::take(const LogLine& line) {
  static const RE2 header(R"(((?:Group[ \t]+)?#bytes)[ \t]+#repetitions[ \t]+\S)", RE2::Latin1);
  static const RE2 error(R"(\d: Error \w+, ?size = \d|!!! Benchmark unsuccessful)", RE2::Latin1);
  if (line.text.find('#') != std::string::npos) {
    if (take_preamble(line) || take_title(line)) return true;
    if (re2::StringPiece start; RE2::PartialMatch(line.text, header, &start)) {
      start_table(line, static_cast<std::size_t>(start.data() - line.text.data()));
      return true;
    }
    if (line.text.find("All processes entering MPI_Finalize") != std::string::npos) {
      end_benchmark();
      preamble_ = {};
    }
    // A build that checks results prints this from another rank, often before the last row.
    if (line.text.find("calls to IMB_v_alloc") != std::string::npos) return false;
  }
  // IMB prints a table's header only after its first size has run, so it is not known which table
  // such an error belongs to.
  if ((line.text.find("Error ") != std::string::npos ||
       line.text.find("!!!") != std::string::npos) &&
      RE2::PartialMatch(line.text, error))
    log_.report_wrong_results(line.number);
  take_row(line);
  return false;
}

void ImbLogReader::finish() {
  if (preamble_.line > 0) {
    log_.warn(table_ ? table_->line : preamble_.line,
              "this run stops before its last line, 'All processes entering MPI_Finalize'");
    if (table_ && table_->sweep) table_->sweep->complete = false;
    log_.results.lost_runs = true;
  }
  end_benchmark();
  preamble_ = {};
}

bool ImbLogReader::take_preamble(const LogLine& line) {
  static const RE2 banner(
      R"(#\s*Intel ?\(R\) MPI Benchmarks?(?: Suite)? V?(\d{1,4})(\.\d| Update)?)", RE2::Latin1);
  static const RE2 date(R"(#\s*Date\s*:\s*(.*))", RE2::Latin1);
  static const RE2 datatype(R"(#\s*MPI_Datatype( for reductions)?\s*:\s*(\w+))", RE2::Latin1);
  int version = 0;
  std::string first;
  std::string second;
  if (RE2::PartialMatch(line.text, banner, &version, &first)) {
    finish();
    preamble_ = {.line = line.number,
                 .size_is_chunk = version > 2019 || (version == 2019 && !first.empty())};
    return true;
  }
  if (preamble_.line > 0 && !table_ && RE2::PartialMatch(line.text, date, &first))
    preamble_.time = imb_date(first);
  if (RE2::PartialMatch(line.text, datatype, &first, &second))
    (first.empty() ? preamble_.datatype : preamble_.reduction_datatype) = second;
  if (line.text.find("lengths were user defined") != std::string::npos)
    preamble_.chosen_sizes = true;
  return false;
}

bool ImbLogReader::take_title(const LogLine& line) {
  // Other programs say "Benchmarking" too, so the name alone does not yet start anything.
  static const RE2 name(R"(#\s*Benchmarking\s+(?:Multi-)?(\w{1,60})\s*(?:\(.*)?$)", RE2::Latin1);
  static const RE2 processes(R"(#\s*#processes\s*=\s*(\d{1,9}))", RE2::Latin1);
  static const RE2 groups(R"(#\s*\(\s*(\d{1,9}) groups of\s+(\d{1,9}) processes each)",
                          RE2::Latin1);
  std::string text;
  if (RE2::PartialMatch(line.text, name, &text)) {
    end_benchmark();
    title_ = {.line = line.number, .name = text};
    return false;
  }
  std::size_t count = 1;
  int ranks = 0;
  if (!RE2::PartialMatch(line.text, processes, &ranks) &&
      !RE2::PartialMatch(line.text, groups, &count, &ranks))
    return false;
  if (ranks < 1 || ranks > max_imb_ranks || count < 1)
    log_.refuse(line.number, "the number of processes must be from 1 to 2^24");
  if (!title_) {
    end_benchmark();
    title_ = {.line = line.number};
  }
  title_->ranks = ranks;
  title_->groups = count;
  return true;
}

void ImbLogReader::start_table(const LogLine& line, std::size_t start) {
  const Title title = std::exchange(title_, std::nullopt).value_or(Title{.line = line.number});
  end_benchmark();
  const std::vector<std::string_view> words = words_of(std::string_view(line.text).substr(start));
  // A message may follow the header on its line. The first three words are always columns.
  const auto end = std::find_if_not(words.begin() + 3, words.end(), [](std::string_view word) {
    return word.ends_with("[usec]") || word.ends_with("[%]") || word.ends_with("/sec") ||
           word == "defects";
  });
  const std::vector<std::string> columns(words.begin(), end);
  TableShape shape = imb_shape(columns, preamble_.chosen_sizes);
  shape.may_have_more_columns = end != words.end();
  Table table{{log_, line, start, shape}, line.number, column_starting(columns, "defects")};
  if (columns[0] == "Group") table.rows_for_each_size = title.groups;
  if (!title.name.empty() && !imb_benchmark_named(title.name)) {
    if (mentioned_.insert(title.name).second)
      log_.warn(title.line, fmt::format("'{}' {}", title.name, unknown_benchmark));
  } else if (!imb_time_column(columns)) {
    log_.warn(line.number, "this table has no column t_max[usec], and is left out");
  } else {
    start_sweep(table, title);
  }
  if (table.sweep || table.defects_column) table_.emplace(std::move(table));
}

void ImbLogReader::start_sweep(Table& table, const Title& title) {
  const ImbBenchmark benchmark =
      imb_benchmark_named(title.name).value_or(ImbBenchmark{{log_.hints.collective}});
  const std::string& collective = benchmark.collective.name;
  if (collective.empty())
    log_.refuse(table.line,
                "this table has no line '# Benchmarking' above it; name its collective with "
                "--collective");
  const std::optional<int> ranks = title.ranks ? title.ranks : log_.hints.ranks;
  if (!ranks)
    log_.refuse(table.line,
                "this table has no line '# #processes' above it; give their number with --ranks");

  Sweep& sweep = table.sweep.emplace(log_.new_sweep(title.line, benchmark.target, preamble_.time));
  sweep.target += benchmark.variant;
  if (title.groups > 1) sweep.target += fmt::format("-{}-groups", title.groups);
  const bool reduces = is_reduction(collective);
  sweep.collective = collective;
  sweep.ranks = *ranks;
  sweep.dtype = dtype_of_mpi(reduces ? preamble_.reduction_datatype : preamble_.datatype);
  sweep.op = reduces ? "sum" : "none";
  sweep.over_ranks = OverRanks::slowest;
  table.chunks = chunks_in_larger_buffer(collective, *ranks);
  if (collective != "reduce_scatter" || title.name.find("_block") != std::string::npos) return;
  if (preamble_.size_is_chunk == false) table.chunks = 1;
  if (!preamble_.size_is_chunk && mentioned_.insert(title.name).second) {
    log_.warn(title.line,
              "the log does not give IMB's version, so each size is taken as one rank's share, as "
              "it is since 2019 Update 1");
  }
}

void ImbLogReader::take_row(const LogLine& line) {
  static const RE2 skipped(R"((\d+) +(time-out|out-of-mem|int-overflow))", RE2::Latin1);
  if (!table_) return;
  Table& table = *table_;
  if (std::array<std::string, 2> found;
      RE2::PartialMatch(line.text, skipped, &found[0], &found[1])) {
    table.rows.skip_row(line);
    if (!table.sweep) return;
    table.sweep->complete = false;
    return log_.warn(line.number,
                     fmt::format("IMB has no time for {} bytes: {}", found[0], found[1]));
  }
  const std::optional<TableRow> row = table.rows.take(line);
  if (!row) return;
  std::optional<std::uint64_t> wrong;
  // The defect is the size of the largest error, so 1 stands for at least one wrong element.
  if (table.defects_column)
    wrong = finite_number_in(row->fields[*table.defects_column]) == 0 ? 0 : 1;
  if (!table.sweep) {
    if (wrong == 1) log_.report_wrong_results(line.number);
    return;
  }
  Sweep& sweep = *table.sweep;
  if (wrong == 1) sweep.verdict = Status::fail;
  if (!row->seconds) return;

  const bool is_further_group =
      table.rows_for_last_size > 0 && table.rows_for_last_size < table.rows_for_each_size &&
      sweep.measurements.back().bytes == row->size * static_cast<std::uint64_t>(table.chunks);
  if (!is_further_group) end_size(table);
  ++table.rows_for_last_size;
  // The slowest group gives the time, as it does where IMB prints one row for all groups.
  if (is_further_group) {
    Measurement& earlier = sweep.measurements.back();
    wrong = earlier.wrong = std::max(wrong, earlier.wrong);
    if (earlier.seconds >= *row->seconds) return;
    sweep.measurements.pop_back();
  }
  add_row(sweep, *row, table.chunks).wrong = wrong;
}

void ImbLogReader::end_size(Table& table) {
  const std::size_t rows = std::exchange(table.rows_for_last_size, 0);
  if (!table.sweep || rows == 0 || rows == table.rows_for_each_size) return;
  log_.warn(table.sweep->measurements.back().line,
            fmt::format("this size has a time for only {} of {} groups, and is left out", rows,
                        table.rows_for_each_size));
  table.sweep->measurements.pop_back();
}

void ImbLogReader::end_benchmark() {
  if (table_) {
    const bool whole = table_->rows.finish();
    end_size(*table_);
    if (std::optional<Sweep>& sweep = table_->sweep) {
      sweep->complete = sweep->complete && whole;
      log_.add_table(table_->line, std::move(*sweep));
    }
    table_.reset();
  }
  const std::optional<Title> title = std::exchange(title_, std::nullopt);
  if (!title || !title->ranks || title->name.empty()) return;
  if (imb_benchmark_named(title->name)) {
    log_.warn(title->line, fmt::format("'{}' has no table", title->name));
    log_.results.lost_runs = true;
  } else if (mentioned_.insert(title->name).second) {
    log_.warn(title->line, fmt::format("'{}' {}", title->name, unknown_benchmark));
  }
}

}  // namespace lockstep
