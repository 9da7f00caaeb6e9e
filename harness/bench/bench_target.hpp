#pragma once

#include "harness/known/known_findings.hpp"
#include "harness/results/speed_results.hpp"
#include "harness/supervisor/process_runner.hpp"
#include "properties/judges/support_log.hpp"

namespace lockstep {

/// A target in a benchmark, and whether it has been right so far.
class BenchTarget {
 public:
  /// Both must outlive it.
  BenchTarget(ProcessRunner& runner, const KnownFindings& known);

  ProcessRunner& runner() const { return runner_; }
  TargetResult& result() { return result_; }
  const std::string& name() const { return result_.target; }
  Status status() const { return result_.status(false); }
  /// It has been wrong, or cannot run.
  bool is_out() const { return status() != Status::pass; }

  /// What it runs on, with so many ranks. Under a launcher, that is known once they have run.
  Machine machine(int ranks) const;

  /// Empty on a GPU or a network, whose speed this processor's does not explain.
  std::optional<MachineProbe> probe(std::size_t bytes) const {
    return runner_.target().traits().runs_on_gpus || runner_.is_spread() ? std::nullopt
                                                                         : probe_machine(bytes);
  }

  /// Takes in a case's verdict. False if its time may not be used.
  bool accept(const Case& tried, Verdict verdict);
  /// Runs `work` unless the target is out. Trouble with the machine puts it out.
  std::optional<double> attempt(const std::function<std::optional<double>()>& work);

 private:
  ProcessRunner& runner_;
  const KnownFindings& known_;
  TargetResult result_;
  SupportLog support_;
};

/// Gets a line that says what is being timed.
using BenchProgress = std::function<void(const std::string&)>;

}  // namespace lockstep
