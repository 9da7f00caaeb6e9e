#pragma once

#include "properties/judges/judge.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

/// Runs cases and judges them. It replaces spoiled workers, and remembers what the present ones
/// have been through.
class CaseRunner {
 public:
  struct Trial {
    bool fresh = false;          ///< On new workers.
    bool short_timeout = false;  ///< See RunOptions.
    bool explain = false;        ///< With a full diagnosis.
  };

  /// What has been run. It is counted and not timed, so that a limit on it ends a search at the
  /// same point on every machine.
  struct Effort {
    double work = 0;  ///< In about the seconds that a quick machine would take.
    std::size_t restarts = 0;
  };

  CaseRunner(Runner& runner, std::string traffic_limit, std::string mistake);

  Verdict run(const Case& tried, const Trial& trial);

  /// Gets every verdict, whatever it was run for.
  std::function<void(const Case&, const Trial&, const Verdict&)> listener;

  /// The calls that the workers had run before the last case.
  const std::vector<Call>& history() const { return history_; }
  const Effort& effort() const { return effort_; }
  Runner& runner() { return runner_; }

 private:
  Verdict run_once(const Case& tried, const Trial& trial);
  Verdict run_monitored(const Case& tried, const Trial& trial);
  void limit_error_kinds(Verdict& verdict);

  Runner& runner_;
  Contract contract_;
  std::string mistake_;
  int ranks_ = 0;  ///< Of the present workers; 0 if there are none.
  std::vector<Call> history_;
  std::vector<Call> last_calls_;
  Effort effort_;
  std::set<std::string> error_kinds_;
};

}  // namespace lockstep
