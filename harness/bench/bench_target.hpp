#pragma once

#include "harness/known/known_findings.hpp"
#include "harness/results/speed_results.hpp"
#include "harness/supervisor/process_runner.hpp"
#include "properties/judges/support_log.hpp"

namespace lockstep {

/// A target in a benchmark, together with the verdicts on everything that it has run so far.
class BenchTarget {
 public:
  /// The runner and the known findings must outlive this object.
  BenchTarget(ProcessRunner& runner, const KnownFindings& known);

  ProcessRunner& runner() const { return runner_; }
  TargetResult& result() { return result_; }
  const std::string& name() const { return result_.target; }
  Status status() const { return result_.status(false); }
  /// Whether it is no longer timed, because it has been wrong or cannot run.
  bool is_disqualified() const { return status() != Status::pass; }

  /// Describes the hardware under a world of this size. With the user's launcher, that is known
  /// only after such a world has run.
  Machine machine(int ranks) const;

  /// Measures how fast this processor is at the moment. Returns nothing for a target on GPUs or on
  /// several machines, whose speed does not depend on that.
  std::optional<MachineProbe> probe(std::size_t bytes) const {
    return runner_.target().traits().runs_on_gpus || runner_.is_spread() ? std::nullopt
                                                                         : probe_machine(bytes);
  }

  /// Records a case's verdict. Returns false if the case's time must not be used.
  bool accept(const Case& tried, Verdict verdict);
  /// Runs `work` unless the target is disqualified. An EnvironmentError disqualifies it.
  std::optional<double> attempt(const std::function<std::optional<double>()>& work);

 private:
  ProcessRunner& runner_;
  const KnownFindings& known_;
  TargetResult result_;
  SupportLog support_;
};

/// Receives a line of text that says what is being timed.
using BenchProgress = std::function<void(const std::string&)>;

}  // namespace lockstep
