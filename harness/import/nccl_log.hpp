#pragma once

#include <span>

#include "harness/import/log_lines.hpp"
#include "harness/import/nccl_command.hpp"
#include "harness/import/nccl_run.hpp"

namespace lockstep {

/// Reads the text that nccl-tests prints, in all its layouts. It searches for its patterns anywhere
/// in a line, so it needs no list of the prefixes that launchers and CI systems add.
class NcclLogReader {
 public:
  /// `log` and `lines` must outlive the reader.
  NcclLogReader(LogContext& log, LogLineReader& lines) : log_(log), lines_(lines) {}

  /// Returns whether the line is one of those that nccl-tests prints around its rows.
  bool take(const LogLine& line);
  /// Imports the run that has been read so far.
  void finish();

 private:
  /// The parts of a run's output, in the order in which they are printed.
  enum class Part { none, version, name, settings, devices, header, rows, footer };

  /// The layout of a table's columns, as its header gives it.
  struct Layout {
    bool has_root = false;
    std::size_t placements = 2;  ///< 2 if the table has both out-of-place and in-place figures.
    std::size_t width = 4;       ///< The number of columns for each placement.
    std::optional<std::size_t> p99{};  ///< The index of the 99th percentile among those columns.
    std::optional<std::size_t> bitdiff{};  ///< The same for the bits that differed between repeats.
  };

  /// The part of a row that has been read so far. nccl-tests prints a row in pieces, and other
  /// output may come between them.
  struct PendingRow {
    LogLine start{};
    std::vector<std::string> fields{};
    /// Whether some of it may be another program's, so that its figures must fit its size.
    bool doubtful = false;
  };

  /// Moves on to a part of the output. Going back to an earlier part starts a new run.
  void enter(Part part, const LogLine& line);
  bool take_preamble(const LogLine& line);
  bool take_header(const LogLine& line, const std::vector<std::string_view>& words);
  bool take_footer(const LogLine& line);
  void take_row(const LogLine& line, std::vector<std::string_view> words);
  void start_row(const LogLine& line, std::span<const std::string_view> words);
  /// Adds the pending row to the run if it is complete. With `last`, no more of it will come, so
  /// this keeps what is usable and warns about the rest.
  void flush_row(bool last);

  LogContext& log_;
  LogLineReader& lines_;
  Part part_ = Part::none;
  NcclRun run_;
  bool began_with_row_ = false;
  std::optional<Layout> layout_;
  std::optional<PendingRow> pending_;
  NcclCommand command_;
  bool after_other_output_ = false;  ///< Whether any has come since the header or the last row.
  std::size_t rows_ = 0;
};

}  // namespace lockstep
