#pragma once

#include "collectives/core/communicator.hpp"
#include "collectives/schedules/algorithm.hpp"
#include "properties/observe/observer.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

/// Runs cases on threads of this process, as a unit test wants. It has no watchdog and survives
/// no crash: a target that may do either belongs in worker processes.
class ThreadRunner final : public Runner {
 public:
  /// Makes the target from a sound communicator, which outlives it.
  using Wrapper = std::function<std::unique_ptr<Communicator>(Communicator& sound)>;

  explicit ThreadRunner(Algorithm algorithm, Wrapper wrapper = {});
  ~ThreadRunner() override;

  const Capabilities& capabilities() const override { return capabilities_; }
  Outcome run(const Case& tried, const RunOptions& options) override;
  Outcome train(int ranks, const TrainingRun& run, const StepListener& listener,
                const RunOptions& options) override;
  void discard() override;

 private:
  struct Team;

  Outcome on_every_rank(int ranks,
                        const std::function<Observation(Observer&, Communicator&)>& work);

  Algorithm algorithm_;
  Wrapper wrapper_;
  Capabilities capabilities_;
  std::unique_ptr<Team> team_;
};

}  // namespace lockstep
