#include "collectives/backends/gpu/stream_communicator.hpp"

#include <thread>
#include <utility>

#include <fmt/core.h>

namespace lockstep::gpu {
namespace {

using Status = Completion::Status;

/// A library may load its kernels or connect inside any call.
constexpr double seconds_to_enqueue = 30;

std::size_t larger_buffer(const Operation& operation) {
  return std::max(operation.input.size(), operation.output.size());
}

Completion capture_failure(const std::string& reason) {
  const std::string error = "cannot be captured in a CUDA graph: " + reason;
  return {Status::failed, error, without_numbers(error)};
}

/// Copies of a call's buffers, which a timing loop uses in turn. Together they are twice the size
/// of the L2 cache, so that no call finds its data there. Buffers that are already so large are not
/// copied.
class BufferRotation {
 public:
  BufferRotation(const Operation& own, GrowingBuffer& storage, Stream& stream) : own_(own) {
    const auto padded = [](std::size_t bytes) { return (bytes / 256 + 1) * 256; };
    const std::byte* start = std::min<const std::byte*>(own.input.data(), own.output.data());
    input_at_ = own.in_place ? static_cast<std::size_t>(own.input.data() - start) : 0;
    output_at_ = own.in_place ? static_cast<std::size_t>(own.output.data() - start)
                              : padded(own.input.size());
    stride_ = padded(std::max(input_at_ + own.input.size(), output_at_ + own.output.size()));
    const auto cache = static_cast<std::size_t>(attribute(cudaDevAttrL2CacheSize));
    if (stride_ >= 2 * cache) return;
    pool_ = storage.at_least(6 * cache, stream).first((2 * cache / stride_ + 2) * stride_);
    stream.copy(pool_.subspan(output_at_, own.output.size()), own.output);
    stream.copy(pool_.subspan(input_at_, own.input.size()), own.input);
    stream.spread(pool_, stride_);
  }

  Operation operator[](std::size_t call) const {
    Operation turn = own_;
    if (pool_.empty()) return turn;
    const Bytes slot = pool_.subspan(call * stride_ % pool_.size());
    turn.input = slot.subspan(input_at_, own_.input.size());
    turn.output = slot.subspan(output_at_, own_.output.size());
    return turn;
  }

 private:
  const Operation& own_;
  std::size_t input_at_ = 0;
  std::size_t output_at_ = 0;
  std::size_t stride_ = 0;
  Bytes pool_;
};

class PluginOnStream final : public StreamCommunicator {
 public:
  PluginOnStream(GpuRankContext& context, std::unique_ptr<Communicator> plugin)
      : StreamCommunicator(context, plugin->capabilities()), plugin_(std::move(plugin)) {}

 private:
  Completion enqueue(const Operation& operation) override {
    if (std::exchange(started_, true)) return run_plugin(operation);
    const Activity::Inside inside(context_.who.activity, "the first call", seconds_to_set_up);
    return run_plugin(operation);
  }

  /// Most plug-ins turn any error of CUDA's into LOCKSTEP_FAILED, and give no reason.
  Completion run_plugin(const Operation& operation) {
    Completion completion = plugin_->run(operation);
    const std::string failed_call = context_.who.take_failed_call();
    if (completion.status == Status::failed && !failed_call.empty())
      completion.error += "; before that, " + failed_call;
    return completion;
  }

  std::unique_ptr<Communicator> plugin_;
  bool started_ = false;
};

}  // namespace

StreamCommunicator::StreamCommunicator(GpuRankContext& context, Capabilities capabilities)
    : Communicator(context.who.rank, context.who.world),
      context_(context),
      capabilities_(std::move(capabilities)) {
  capabilities_.simulated = context.who.simulated;
}

Completion StreamCommunicator::execute(const Operation& operation) {
  const double time_limit = context_.time_limit(larger_buffer(operation));
  const Activity::Inside inside(context_.who.activity, "a call on the GPU",
                                time_limit + seconds_to_enqueue);
  context_.stream.select();
  if (operation.ready) context_.stream.wait_for(*static_cast<const Event*>(operation.ready.get()));
  if (operation.graph != GraphStep::replay) graph_.reset();
  Completion queued =
      operation.graph == GraphStep::none ? enqueue(operation) : enqueue_as_graph(operation);
  if (queued.status != Status::done || operation.only_queue) return queued;
  Completion ended = await(time_limit);
  return ended.broke() ? std::move(ended) : std::move(queued);
}

Completion StreamCommunicator::finish_queued() {
  const double time_limit = context_.time_limit(0);
  const Activity::Inside inside(context_.who.activity, "calls on the GPU",
                                time_limit + seconds_to_enqueue);
  return await(time_limit);
}

Completion StreamCommunicator::enqueue_as_graph(const Operation& operation) {
  if (const char* reason = why_no_graphs()) return {Status::unsupported, reason};
  if (!graph_) captured_ = capture(operation);
  if (captured_.status != Status::done) return captured_;
  const cudaError_t error = cudaGraphLaunch(graph_.get(), context_.stream.get());
  if (error == cudaSuccess) return captured_;
  return {Status::failed,
          fmt::format("could not launch its CUDA graph: {}", cudaGetErrorString(error)),
          cudaGetErrorString(error)};
}

/// Sets `graph_` if it succeeds.
Completion StreamCommunicator::capture(const Operation& operation) {
  cudaStream_t stream = context_.stream.get();
  // In this mode, a library's own threads may go on calling CUDA while this one captures.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin a capture");
  Completion queued;
  try {
    queued = enqueue(operation);
  } catch (const EnvironmentError& error) {
    // The same call has just worked outside a capture, so the machine is not to blame.
    queued = {Status::failed, error.what()};
  }
  cudaGraph_t recorded = nullptr;
  cudaError_t error = cudaStreamEndCapture(stream, &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  if (queued.broke()) return capture_failure(queued.error);
  if (error == cudaSuccess && queued.status == Status::done) {
    cudaGraphExec_t graph = nullptr;
    error = cudaGraphInstantiate(&graph, recorded, 0);
    graph_.reset(graph);
  }
  return error == cudaSuccess ? std::move(queued) : capture_failure(cudaGetErrorString(error));
}

Completion StreamCommunicator::execute_in(const Loop& loop, const Operation& operation) {
  const double time_limit = context_.time_limit(larger_buffer(operation), loop.calls + 1);
  const Activity::Inside inside(context_.who.activity, "calls on the GPU",
                                time_limit + seconds_to_enqueue);
  Stream& stream = context_.stream;
  const std::size_t event_count = loop.laps != nullptr ? loop.calls + 1 : 2;
  while (events_.size() < event_count) events_.emplace_back(true);
  const BufferRotation rotation(operation, rotation_, stream);
  // The first call is not timed, because it includes the wait for the last rank to arrive.
  for (std::size_t call = 0; call <= loop.calls; ++call) {
    if (Completion queued = enqueue(rotation[call]); queued.status != Status::done) return queued;
    if (call == loop.calls || call + 1 < event_count)
      stream.record(events_[std::min(call, event_count - 1)]);
  }
  // The output of the last timed call is copied back, so that the caller checks what was timed.
  if (const Bytes last = rotation[loop.calls].output; last.data() != operation.output.data())
    stream.copy(operation.output, last);
  Completion ended = await(time_limit);
  if (ended.broke()) return ended;
  for (std::size_t call = 0; loop.laps != nullptr && call < loop.calls; ++call)
    loop.laps->push_back(events_[call + 1].seconds_since(events_[call]));
  return {.seconds = events_[event_count - 1].seconds_since(events_[0])};
}

Completion StreamCommunicator::await(double seconds) {
  for (const Stopwatch watch;; std::this_thread::yield()) {
    // A simulator needs no deadline, because it knows when the ranks have deadlocked.
    const cudaError_t state = context_.who.simulated ? cudaStreamSynchronize(context_.stream.get())
                                                     : cudaStreamQuery(context_.stream.get());
    if (state != cudaSuccess && state != cudaErrorNotReady) {
      const bool stray = state == cudaErrorIllegalAddress || state == cudaErrorMisalignedAddress;
      return {.status = stray ? Status::faulted : Status::failed,
              .error = fmt::format("failed on the GPU: {}", cudaGetErrorString(state)),
              .error_kind = cudaGetErrorString(state)};
    }
    Completion found = async_failure(state == cudaSuccess);
    if (!found.broke() && state == cudaSuccess) return found;
    // A fused kernel's own timeout names the missing rank, so it gets one more second to fire.
    if (!found.broke() && watch.seconds() > seconds + 1) {
      found = {.status = Status::timed_out,
               .error = fmt::format("never finished: its stream was busy for {:.3g} s", seconds)};
    }
    if (!found.broke()) continue;
    // NCCL does not finish aborting a communicator while a graph still refers to it.
    graph_.reset();
    abort();
    return found;
  }
}

std::unique_ptr<Communicator> on_stream(GpuRankContext& context,
                                        std::unique_ptr<Communicator> plugin) {
  return std::make_unique<PluginOnStream>(context, std::move(plugin));
}

}  // namespace lockstep::gpu
