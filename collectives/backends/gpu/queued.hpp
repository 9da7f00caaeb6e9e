#pragma once

#include "collectives/backends/gpu/rank_context.hpp"
#include "collectives/core/communicator.hpp"

namespace lockstep::gpu {

/// A target that queues its work on its seat's stream. This waits for the work, with a deadline,
/// and times loops by the GPU's clock.
class Queued : public Communicator {
 public:
  /// The seat must outlive it.
  Queued(GpuRankContext& context, Capabilities capabilities);

  const Capabilities& capabilities() const override { return capabilities_; }
  Memory& memory() override { return context_.stream; }

 protected:
  virtual Completion enqueue(const Operation& operation) = 0;
  /// What has gone wrong apart from the stream, if anything. `idle` says that the stream is.
  virtual Completion trouble(bool /*idle*/) { return {}; }
  /// Frees a stream that is stuck.
  virtual void abort() {}

  GpuRankContext& context_;

 private:
  Completion execute(const Operation& operation) override;
  Completion execute_in(const Loop& loop, const Operation& operation) override;
  Completion await(double seconds);

  Capabilities capabilities_;
  Reserve rotation_;
  std::vector<Event> events_;
};

/// For a plug-in, which only queues its work there.
std::unique_ptr<Communicator> on_stream(GpuRankContext& context,
                                        std::unique_ptr<Communicator> queuing);

}  // namespace lockstep::gpu
