#pragma once

#include "harness/import/log_lines.hpp"
#include "harness/import/nccl_run.hpp"

namespace lockstep {

/// Reads the text that nccl-tests prints, in all its layouts. It looks for what it knows anywhere
/// in a line, so that no list of prefixes is needed.
class NcclLog {
 public:
  /// Both must outlive it.
  NcclLog(LogContext& log, LogLines& lines) : log_(log), lines_(lines) {}

  void take(const LogLine& line);
  void finish();

 private:
  /// In the order in which a run prints them.
  enum class Part { none, version, name, settings, devices, header, rows, footer };

  /// The columns of one placement, from the header.
  struct Layout {
    bool has_root = false;
    std::size_t placements = 2;
    std::size_t width = 4;
    std::optional<std::size_t> p99{};
  };

  /// A row so far. nccl-tests prints it in pieces, and other output comes between them.
  struct Pending {
    LogLine start{};
    std::vector<std::string> fields{};
  };

  void enter(Part part, const LogLine& line);
  bool take_preamble(const LogLine& line);
  bool take_header(const LogLine& line, const std::vector<std::string_view>& words);
  bool take_footer(const LogLine& line);
  void take_row(const LogLine& line, std::vector<std::string_view> words);
  /// With `last`, takes what there is of the row, and warns of the rest.
  void settle_row(bool last);

  LogContext& log_;
  LogLines& lines_;
  Part part_ = Part::none;
  NcclRun run_;
  std::optional<Layout> layout_;
  std::optional<Pending> pending_;
  std::string command_;  ///< The test that the last command line named.
  std::size_t rows_ = 0;
};

}  // namespace lockstep
