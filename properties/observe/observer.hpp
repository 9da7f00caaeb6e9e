#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "properties/observe/batch_buffers.hpp"
#include "properties/observe/growth_watch.hpp"
#include "properties/observe/guarded_buffer.hpp"
#include "properties/observe/observation.hpp"
#include "properties/observe/training_run.hpp"
#include "trainers/parallel/replica.hpp"

namespace lockstep {

/// Makes one rank's trainer.
using ReplicaFactory =
    std::function<std::unique_ptr<Replica>(const Job&, const Settings&, Communicator&, Device&)>;

std::unique_ptr<Replica> make_reference_replica(const Job& job, const Settings& settings,
                                                Communicator& world, Device& device);

/// Runs one rank's part of cases, and watches what the target does.
class Observer {
 public:
  explicit Observer(ReplicaFactory make_replica = make_reference_replica)
      : make_replica_(std::move(make_replica)) {}

  /// An access to a guard page or to a read-only input.
  struct GuardHit {
    bool input = false;
    std::ptrdiff_t offset = 0;
    std::size_t size = 0;
  };

  /// Runs a call any number of times on its buffers, before the one time that is checked in full. A
  /// benchmark times the call this way.
  using Rehearsal = std::function<Completion(const Operation&)>;

  /// `capture` also returns the outputs themselves. Out of place, what a rehearsal leaves in the
  /// output is checked too.
  Observation observe(const Case& tried, Communicator& world, bool capture = false,
                      const Rehearsal& rehearsal = {});
  Observation train(const TrainingRun& run, Communicator& world, Device& device,
                    const std::function<void(StepReport)>& on_step);

  /// Training over a compressed target or a hook needs such a channel, for all but its gradients.
  void set_side_channel(SideChannel channel) { side_channel_ = std::move(channel); }
  /// From now on, all work runs on this GPU, which must outlive that work.
  void simulate_on(SimulatedGpu& gpu);

  /// Tells the watchdog that the present call is slow, but not stuck.
  void note_progress() { ++progress_; }
  /// Tells the watchdog that part `index` of some other work, such as a proof, is beginning.
  void begin_part(std::size_t index) {
    call_ = index;
    repetition_ = 0;
    ++progress_;
  }

  // These are for a watchdog or a signal handler.
  /// Returns a number that rises with each call or training step that ends.
  std::uint64_t progress() const { return progress_; }
  /// Whether the target has done a call with data in it, and so has set itself up.
  bool started() const { return started_; }
  Moment moment() const { return {call_, repetition_}; }
  std::optional<GuardHit> locate(const void* address) const;

 private:
  class Execution;
  struct Surroundings;

  /// Runs the batch that starts at call `first`. Returns false if the case cannot go on.
  bool observe_batch(const Case& tried, std::size_t first, const Surroundings& around);

  ReplicaFactory make_replica_;
  SideChannel side_channel_;
  GuardedBuffer input_;
  GuardedBuffer output_;
  GuardedBuffer registered_input_;
  GuardedBuffer registered_output_;
  GrowthWatch growth_;
  SimulatedGpu* simulated_ = nullptr;
  std::optional<BatchBuffers> batch_buffers_;
  /// Whether the target declined each collective, type, operator and world in the present case.
  std::map<std::tuple<Collective, NamedType, Op, int>, bool> answers_;
  std::atomic<bool> started_ = false;
  std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<std::size_t> call_ = 0;
  std::atomic<std::size_t> repetition_ = 0;
};

}  // namespace lockstep
