#pragma once

#include <ctime>

#include "harness/results/speed_results.hpp"

namespace lockstep {

/// What the user says about logs on the command line. `ranks` and `collective` are used only where
/// a log does not give them.
struct LogHints {
  std::optional<int> ranks{};
  std::string collective{};
  std::string target{};  ///< A name for the target, in place of "nccl" or "mpi".
};

/// Returns the canonical name of a collective that a log may hold, including those that Lockstep
/// does not run. Throws UsageError for an unknown one.
std::string parse_logged_collective(const std::string& word);

/// What the readers of one log share: its name, the user's hints, and the results to add to.
struct LogContext {
  std::string name;
  const LogHints& hints;
  SpeedResults& results;
  std::time_t time;  ///< The time to give to runs that show none of their own.
  std::size_t warnings = 0;
  bool has_reported_wrong_results = false;

  /// Returns text such as "a.log:12", or just the log's name for line 0.
  std::string place(int line) const;
  void warn(int line, const std::string& message);
  /// Gives up on the log by throwing UsageError.
  [[noreturn]] void refuse(int line, const std::string& message) const;
  /// Starts a sweep. It is named `target` unless the user gave another name.
  Sweep new_sweep(int line, const std::string& target, std::optional<std::time_t> own_time) const;
  /// Adds the sweep of the OSU or IMB table at this line, or warns if it has no rows.
  void add_table(int line, Sweep sweep);
  /// Records that the line shows wrong results which belong to no sweep. Only the first is named.
  void report_wrong_results(int line);
};

/// Returns the text of a file, or of standard input for "-".
std::string read_log(const std::string& path);

/// Adds the runs in a log of nccl-tests, OSU or IMB to `results`, with a warning for everything
/// that it leaves out. Throws UsageError if the log has no run, or if a run needs a hint that is
/// missing.
void import_log(std::string_view text, const std::string& path, const LogHints& hints,
                SpeedResults& results);

/// Reads a file that is either a log or the JSON results of `bench` or `import`.
SpeedResults read_speeds(const std::string& path, const LogHints& hints);

}  // namespace lockstep
