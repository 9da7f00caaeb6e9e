#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "collectives/support/stopwatch.hpp"

namespace lockstep {

/// Results go to standard output, and progress to standard error: one line that is redrawn on a
/// terminal, and now and then a plain line in a log.
class Console {
 public:
  /// `stdout_is_taken` sends results to standard error too, for when a file is written to "-".
  explicit Console(bool stdout_is_taken = false);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear(); }

  /// On a terminal, a first word such as FAIL or PASS is coloured.
  void print(const std::string& text = "");
  /// Whether a line of progress is due. Lets the caller skip making one.
  bool wants_progress() const;
  void progress(const std::string& line);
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

/// Columns padded to their widest cell.
std::string format_table(const Table& rows);
/// The same, indented and set to the right.
std::string format_figures(Table rows);

}  // namespace lockstep
