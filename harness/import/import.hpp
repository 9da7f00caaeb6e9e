#pragma once

#include <ctime>

#include "harness/results/speed_results.hpp"

namespace lockstep {

/// What the user says of logs. The first two count only where a log does not say.
struct LogHints {
  std::optional<int> ranks{};
  std::string collective{};
  std::string target{};  ///< In place of "nccl" or "mpi".
};

/// Also those that Lockstep does not run. Throws UsageError for an unknown one.
std::string parse_logged_collective(const std::string& word);

/// One log, and where what it holds goes.
struct LogContext {
  std::string name;
  const LogHints& hints;
  SpeedResults& results;
  std::time_t time;  ///< For runs that show none of their own.
  std::size_t warnings = 0;

  std::string place(int line) const;
  void warn(int line, const std::string& message);
  /// Throws UsageError.
  [[noreturn]] void refuse(int line, const std::string& message) const;
  /// `target` is the usual name for what the log timed.
  Sweep new_sweep(int line, const std::string& target, std::optional<std::time_t> own_time) const;
};

/// The text of a file, or of standard input for "-".
std::string read_log(const std::string& path);

/// Adds the runs in an nccl-tests or OSU log. Throws UsageError if there is none, or if one needs a
/// hint. All that is left out gets a warning.
void import_log(std::string_view text, const std::string& path, const LogHints& hints,
                SpeedResults& results);

/// A log, or the results of `bench` or `import`.
SpeedResults read_speeds(const std::string& path, const LogHints& hints);

}  // namespace lockstep
