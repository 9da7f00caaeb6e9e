#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "collectives/support/stopwatch.hpp"

namespace lockstep {

/// Prints results to standard output and progress to standard error. On a terminal, progress is one
/// line that is redrawn. In a log, it is a new line every few seconds.
class Console {
 public:
  /// `stdout_is_taken` sends results to standard error too. It is for commands that are writing a
  /// file to "-".
  explicit Console(bool stdout_is_taken = false);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear(); }

  /// Prints the text and a line break. On a terminal, a first word such as FAIL or PASS is
  /// coloured.
  void print(const std::string& text = "");
  /// Prints a line that stays, where progress goes.
  void announce(const std::string& text);
  /// Whether it is time for another line of progress. If it is not, the caller need not build one.
  bool wants_progress() const;
  void progress(const std::string& line);
  /// Whether progress goes to a terminal.
  bool is_live() const { return live_; }

 private:
  void clear();

  std::FILE* out_;
  bool live_;
  bool colours_;
  bool drawn_ = false;
  Stopwatch since_progress_;
};

using Table = std::vector<std::vector<std::string>>;

/// Formats a table with left-aligned columns, each as wide as its widest cell.
std::string format_table(const Table& rows);
/// Formats an indented table with right-aligned columns, as suits numbers.
std::string format_number_table(Table rows);

}  // namespace lockstep
