#pragma once

#include <deque>
#include <functional>

#include "properties/cases/case.hpp"
#include "properties/observe/observation.hpp"
#include "properties/observe/training_run.hpp"

namespace lockstep {

struct RunOptions {
  bool capture = false;  ///< Return the outputs too.
  /// Give up on a stalled case early. Such a hang is only a suspicion, until it also hangs with the
  /// full timeout.
  bool short_timeout = false;
  Nodes nodes{};  ///< Where a training run's ranks are pretended to be. A case says that itself.
};

/// Gets all ranks' reports of each step, in order.
using StepListener = std::function<void(const std::vector<StepReport>&)>;

/// Takes reports as they come, and passes on each step once every rank has reported it.
class StepCollector {
 public:
  StepCollector(int ranks, StepListener listener)
      : queues_(static_cast<std::size_t>(ranks)), listener_(std::move(listener)) {}

  void add(int rank, StepReport report) {
    queues_[static_cast<std::size_t>(rank)].push_back(std::move(report));
    if (std::any_of(queues_.begin(), queues_.end(),
                    [](const auto& queue) { return queue.empty(); }))
      return;
    std::vector<StepReport> reports;
    for (auto& queue : queues_) {
      reports.push_back(std::move(queue.front()));
      queue.pop_front();
    }
    listener_(reports);
  }

 private:
  std::vector<std::deque<StepReport>> queues_;
  StepListener listener_;
};

/// A target on its ranks, wherever they run. It keeps its workers from case to case, as long as
/// the number of ranks and their nodes stay the same. Trouble with the machine is an
/// EnvironmentError.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual const Capabilities& capabilities() const = 0;
  /// Whether the ranks run a trainer that may itself be wrong, in place of the reference trainer.
  virtual bool trainer_under_test() const { return false; }
  /// Whether it can run a case with the MPI library's own monitoring of traffic.
  virtual bool monitors() const { return false; }
  /// Whether it can capture calls in CUDA graphs with this many ranks.
  virtual bool captures_graphs(int /*ranks*/) const { return false; }
  /// Whether it can run a case that shuts the target down.
  virtual bool watches_shutdown() const { return false; }
  /// The memory that its ranks can use together, in bytes.
  virtual std::size_t free_memory() const { return SIZE_MAX; }
  /// The total time spent so far on starting and ending workers, and on their first calls.
  virtual double start_up_seconds() const { return 0; }

  virtual Outcome run(const Case& tried, const RunOptions& options) = 0;
  virtual Outcome train(int ranks, const TrainingRun& run, const StepListener& listener,
                        const RunOptions& options) = 0;
  /// Ends the workers, so that the next case gets fresh ones.
  virtual void discard() = 0;
};

}  // namespace lockstep
