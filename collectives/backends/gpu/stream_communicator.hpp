#pragma once

#include "collectives/backends/gpu/rank_context.hpp"
#include "collectives/core/communicator.hpp"

namespace lockstep::gpu {

/// The base of the targets that queue their work on the rank's stream. It waits for the work with a
/// deadline, captures and replays it in CUDA graphs, and times loops by the GPU's clock.
class StreamCommunicator : public Communicator {
 public:
  /// `context` must outlive this object.
  StreamCommunicator(GpuRankContext& context, Capabilities capabilities);

  const Capabilities& capabilities() const override { return capabilities_; }
  Memory& memory() override { return context_.stream; }
  Completion finish_queued() override;

 protected:
  virtual Completion enqueue(const Operation& operation) = 0;
  /// Reports an error that the stream itself does not show, if there is one. `idle` says whether
  /// the stream has finished its work.
  virtual Completion async_failure(bool /*idle*/) { return {}; }
  /// Unblocks a stream that is stuck.
  virtual void abort() {}
  /// Returns why this target's calls can never be captured, or null if they can be.
  virtual const char* why_no_graphs() const { return nullptr; }

  GpuRankContext& context_;

 private:
  Completion execute(const Operation& operation) override;
  Completion execute_in(const Loop& loop, const Operation& operation) override;
  Completion enqueue_as_graph(const Operation& operation);
  Completion capture(const Operation& operation);
  Completion await(double seconds);

  Capabilities capabilities_;
  GrowingBuffer rotation_;
  std::vector<Event> events_;
  /// The graph of the last capture. It is kept only for as long as it is being replayed.
  std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> graph_{nullptr,
                                                                          cudaGraphExecDestroy};
  /// What the target reported when it was captured. Its traffic is that of each replay too.
  Completion captured_;
};

/// Wraps a plug-in that only queues its work on the stream, so that each call waits for that work.
std::unique_ptr<Communicator> on_stream(GpuRankContext& context,
                                        std::unique_ptr<Communicator> plugin);

}  // namespace lockstep::gpu
