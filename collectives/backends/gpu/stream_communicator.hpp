#pragma once

#include "collectives/backends/gpu/buffer_rotation.hpp"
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
  /// Queues calls that a library may run together. By default they go one after another.
  virtual Completion enqueue_group(std::span<const Operation> operations);
  /// Reports an error that the stream itself does not show, if there is one. `idle` says whether
  /// the stream has finished its work.
  virtual Completion async_failure(bool /*idle*/) { return {}; }
  /// Unblocks a stream that is stuck.
  virtual void abort() {}
  /// Returns why this target's calls can never be captured, or null if they can be.
  virtual const char* why_no_graphs() const { return nullptr; }
  /// Returns why this target cannot register buffers in that way, or null if it can.
  virtual const char* why_no_registration(Registration /*registration*/) const {
    return "only NCCL and fused kernels can register buffers";
  }
  /// Returns registered memory, which lasts until the next call. All ranks must call it together.
  virtual Bytes registered_memory(std::size_t bytes, Registration registration);

  GpuRankContext& context_;

 private:
  /// A library may load its kernels or connect inside any call.
  static constexpr double seconds_to_enqueue = 30;

  struct Capture {
    Completion completion;
    bool refused_by_cuda;  ///< The target did something that no graph can hold.
  };

  Completion execute(const Operation& operation) override;
  double time_limit_for(const Operation& operation, std::size_t calls) const;
  Completion enqueue_as_graph(const Operation& operation);
  Capture capture(const std::function<Completion()>& work);
  Completion launch_graph();
  Completion await(double seconds);

  // These are in stream_timing.cpp.
  Completion execute_in(const Loop& loop, const Operation& operation) override;
  const char* why_not_in(const CallStyle& style) const;
  Completion enqueue_without_rotation(const Operation& operation, std::size_t calls);
  Completion enqueue_turn(const BufferRotation& rotation, std::size_t calls,
                          std::size_t calls_after);
  Completion enqueue_timed_calls(const Loop& loop, const BufferRotation& rotation,
                                 std::size_t laps);
  Completion enqueue_timed_graph(const Loop& loop, const BufferRotation& rotation);

  Capabilities capabilities_;
  GrowingBuffer rotation_;
  std::vector<Event> events_;
  std::vector<Operation> group_;  ///< It is kept so that a timed loop allocates nothing.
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
