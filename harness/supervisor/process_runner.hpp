#pragma once

#include "harness/results/results.hpp"
#include "harness/supervisor/launch.hpp"
#include "harness/supervisor/python_server.hpp"
#include "harness/supervisor/watchdog.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

/// Runs a target in disposable worker processes, so that its hangs and crashes are findings.
class ProcessRunner final : public Runner {
 public:
  /// Loads the target in a worker, which the user's launcher starts if there is one. Throws
  /// UsageError for a wrong library or symbol.
  ProcessRunner(Target target, LaunchOptions options);
  ~ProcessRunner() override;

  const Target& target() const { return target_; }
  /// The version of MPI, NCCL or PyTorch; empty if the target uses none.
  const std::string& library() const { return description_.library; }

  /// The GPUs that the target runs on. Their count is 0 for a target on the host.
  const Gpus& gpus() const { return description_.gpus; }

  /// Whether the user's --launcher or --hostfile starts the ranks.
  bool is_launched() const { return options_.has_launcher() && target_.can_spread(); }
  /// Whether that launcher may also put them on other machines.
  bool is_spread() const { return is_launched() && !options_.control_address.empty(); }

  /// Where the user's launcher put the last world of this size. It has no hosts if no such world
  /// has run.
  Spread spread(int ranks) const {
    return spreads_.contains(ranks) ? spreads_.at(ranks) : Spread{};
  }
  /// Returns an empty result that names the target and says what it runs on.
  TargetResult new_result() const {
    return {.target = target_.spelling,
            .library = library(),
            .gpus = gpus(),
            .multi_node = is_spread(),
            .left_out = capabilities().left_out(),
            .lossy = capabilities().lossy};
  }

  /// What there is to prove about the target. It is empty for a black box.
  const std::optional<ScheduleExtent>& schedule() const { return description_.schedule; }
  /// A proof runs in a worker too, because building a schedule runs the user's code.
  ProofAnswer prove(const ProofOrder& request);

  /// Runs a TimedCall or a LinkProbe. `by_rank` gets the times that each rank measured.
  Outcome time(const Message& request, int ranks, std::size_t bytes, double expected_seconds,
               std::vector<Timing>& by_rank);
  /// Starts and ends a world without calling the target, and returns what it printed.
  std::string start_up_output(int ranks, const Nodes& nodes);
  /// Shuts the workers down cleanly, so that the target can release what it holds.
  void shut_down_workers();

  const Capabilities& capabilities() const override { return description_.capabilities; }
  bool trainer_under_test() const override { return !target_.mistake.empty(); }
  bool monitors() const override;
  bool captures_graphs(int ranks) const override {
    return capabilities().on_gpu && !is_cooperative(ranks);
  }
  bool watches_shutdown() const override;
  std::size_t free_memory() const override;
  Outcome run(const Case& tried, const RunOptions& options) override;
  Outcome train(int ranks, const TrainingRun& run, const StepListener& listener,
                const RunOptions& options) override;
  double start_up_seconds() const override { return start_up_seconds_; }
  void discard() override;

 private:
  void describe();
  bool is_cooperative(int ranks) const;
  Assignment assignment(int ranks) const;
  void prepare(int ranks, const Nodes& nodes = {}, bool monitored = false,
               Assignment::Role role = Assignment::Role::run);
  std::optional<Stop> watch_shutdown(const RunOptions& options);
  HangLimits hang_limits_for(int ranks, const RunOptions& options, double allowance) const;
  double first_call_allowance(int ranks) const;
  /// Receives the reports that a rank sends before its final Observation.
  using ReportListener = std::function<void(int rank, Message)>;
  /// Sends the request, and waits until every rank has finished or the case has stopped. Every time
  /// limit is extended by `allowance` seconds.
  Outcome supervise(const Message& request, double allowance, const RunOptions& options,
                    const ReportListener& listener = {});

  Target target_;
  LaunchOptions options_;
  std::unique_ptr<PythonServer> python_;  ///< Only for a target that runs in Python.
  Description description_;
  std::map<int, Spread> spreads_;
  std::unique_ptr<Launch> launch_;
  Assignment::Role role_ = Assignment::Role::run;  ///< The role of the workers in `launch_`.
  Nodes nodes_;                                    ///< Where they are pretended to be.
  /// The longest pause in any case that finished, less the allowance for its size.
  double longest_pause_ = 0;
  bool started_ = false;  ///< The current workers have done their first call.
  /// The longest first call at each world size, in seconds.
  std::map<int, double> longest_first_calls_;
  /// Some first call has hung for the whole launch timeout.
  bool waited_out_first_call_ = false;
  double start_up_seconds_ = 0;
};

}  // namespace lockstep
