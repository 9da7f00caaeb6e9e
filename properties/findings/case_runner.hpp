#pragma once

#include "properties/judges/judge.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

/// Runs cases and judges them. It replaces workers that can no longer be trusted, and remembers
/// which calls the present ones have run.
class CaseRunner {
 public:
  /// How to run one case.
  struct Trial {
    bool fresh = false;          ///< Start new workers for it.
    bool short_timeout = false;  ///< See RunOptions.
    bool explain = false;        ///< Give a wrong value its full diagnosis.
  };

  /// How much has been run. It is counted and not timed, so that a limit on it ends a search at the
  /// same point on every machine.
  struct Effort {
    double work = 0;  ///< Roughly the seconds that a quick machine would take.
    std::size_t restarts = 0;
  };

  CaseRunner(Runner& runner, std::string traffic_limit);

  /// A case that is outside the target's limits, or has a graph that the runner cannot capture, is
  /// not run. Its verdict is `unsupported`.
  Verdict run(const Case& tried, const Trial& trial);
  /// Runs a case for a diagnosis. It is kept from the listener and from the history, because it may
  /// be held to a declaration that the user has not made.
  std::optional<Verdict> probe(Case tried);

  /// Ends the workers, so that the next case gets fresh ones.
  void discard();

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

  int ranks_ = 0;  ///< The number of workers that are running, or 0 if there are none.
  Nodes nodes_;    ///< Where they are pretended to be.
  std::vector<Call> history_;
  std::vector<Call> last_calls_;
  Effort effort_;
  std::set<std::string> error_kinds_;
};

}  // namespace lockstep
