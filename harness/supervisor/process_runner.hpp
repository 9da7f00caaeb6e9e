#pragma once

#include "harness/results/results.hpp"
#include "harness/supervisor/launch.hpp"
#include "harness/supervisor/watchdog.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

/// Runs a target in disposable worker processes, so that its hangs and crashes are findings.
class ProcessRunner final : public Runner {
 public:
  /// Loads the target in a worker. Throws UsageError for a wrong library or symbol.
  ProcessRunner(Target target, LaunchOptions options);
  ~ProcessRunner() override;

  const Target& target() const { return target_; }
  /// The version of MPI or NCCL; empty if the target uses neither.
  const std::string& library() const { return description_.library; }

  /// None, unless the target uses them.
  const Gpus& gpus() const { return description_.gpus; }

  /// A launcher of the user's places its ranks; and if it is spread, on other machines.
  bool is_launched() const { return options_.has_launcher() && target_.can_spread(); }
  bool is_spread() const { return is_launched() && !options_.control_address.empty(); }

  /// Of the last launch of so many ranks to run on; with no hosts if there has been none.
  Spread spread(int ranks) const {
    return spreads_.contains(ranks) ? spreads_.at(ranks) : Spread{};
  }
  /// With its name and what it runs on.
  TargetResult new_result() const {
    return {
        .target = target_.spelling, .library = library(), .gpus = gpus(), .spread = is_spread()};
  }

  /// Empty for a black box.
  const std::optional<ScheduleExtent>& schedule() const { return description_.schedule; }
  /// In a worker too, since building a schedule runs the user's code.
  ProofAnswer prove(const ProofOrder& order);

  /// Takes a TimedCall or a LinkProbe. Each figure in `slowest` is the largest of any rank's.
  Outcome time(const Message& order, int ranks, std::size_t bytes, double expected_seconds,
               Timing& slowest);
  /// Ends the workers in good order, so that the target can release what it holds.
  void retire();

  const Capabilities& capabilities() const override { return description_.capabilities; }
  bool monitors() const override;
  std::size_t free_memory() const override;
  Outcome run(const Case& tried, const RunOptions& options) override;
  Outcome train(int ranks, const TrainingRun& run, const StepListener& listener,
                const RunOptions& options) override;
  double start_up_seconds() const override { return start_up_seconds_; }
  void discard() override;

 private:
  void describe();
  Assignment assignment(int ranks) const;
  void prepare(int ranks, bool monitored, Assignment::Role role = Assignment::Role::run);
  HangLimits hang_limits_for(int ranks, const RunOptions& options, double allowance) const;
  double first_call_allowance(int ranks) const;
  /// Gets what ranks send before their observations.
  using ReportListener = std::function<void(int rank, Message)>;
  /// Sends the order and waits for every rank. Every limit on waiting grows by `allowance` seconds.
  Outcome supervise(const Message& order, double allowance, const RunOptions& options,
                    const ReportListener& listener = {});

  Target target_;
  LaunchOptions options_;
  Description description_;
  std::map<int, Spread> spreads_;
  std::unique_ptr<Launch> launch_;
  Assignment::Role role_ = Assignment::Role::run;  ///< Of that launch.
  double longest_pause_ = 0;                       ///< In small cases that ended well.
  bool started_ = false;                           ///< Its workers have done their first call.
  std::map<int, double> longest_first_calls_;      ///< By world.
  bool waited_out_first_call_ = false;
  double start_up_seconds_ = 0;
};

}  // namespace lockstep
