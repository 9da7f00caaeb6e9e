#include "collectives/backends/gpu/stream_communicator.hpp"

#include <thread>
#include <utility>

#include <fmt/core.h>

namespace lockstep::gpu {
namespace {

using Status = Completion::Status;

Completion capture_failure(const std::string& reason) {
  const std::string error = "cannot be captured in a CUDA graph: " + reason;
  return {Status::failed, error, without_numbers(error)};
}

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
  const double time_limit = time_limit_for(operation, 1);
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

double StreamCommunicator::time_limit_for(const Operation& operation, std::size_t calls) const {
  return context_.time_limit(std::max(operation.input.size(), operation.output.size()), calls);
}

Bytes StreamCommunicator::registered_memory(std::size_t /*bytes*/, Registration /*registration*/) {
  throw std::logic_error("this target cannot register buffers");
}

Completion StreamCommunicator::enqueue_as_graph(const Operation& operation) {
  if (const char* reason = why_no_graphs()) return {Status::unsupported, reason};
  if (!graph_) captured_ = capture([&] { return enqueue(operation); }).completion;
  if (captured_.status != Status::done) return captured_;
  Completion launched = launch_graph();
  return launched.broke() ? launched : captured_;
}

Completion StreamCommunicator::launch_graph() {
  const cudaError_t error = cudaGraphLaunch(graph_.get(), context_.stream.get());
  if (error == cudaSuccess) return {};
  return {Status::failed,
          fmt::format("could not launch its CUDA graph: {}", cudaGetErrorString(error)),
          cudaGetErrorString(error)};
}

/// Sets `graph_` if it succeeds, and clears it otherwise.
StreamCommunicator::Capture StreamCommunicator::capture(const std::function<Completion()>& work) {
  graph_.reset();
  cudaStream_t stream = context_.stream.get();
  // In this mode, a library's own threads may go on calling CUDA while this one captures.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin a capture");
  Completion queued;
  try {
    queued = work();
  } catch (const EnvironmentError& error) {
    // The same call has just worked outside a capture, so the machine is not to blame.
    queued = {Status::failed, error.what()};
  }
  cudaGraph_t recorded = nullptr;
  cudaError_t error = cudaStreamEndCapture(stream, &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  if (error == cudaSuccess && queued.status == Status::done) {
    cudaGraphExec_t graph = nullptr;
    error = cudaGraphInstantiate(&graph, recorded, 0);
    graph_.reset(graph);
  }
  const bool refused = error != cudaSuccess;
  if (queued.broke()) return {capture_failure(queued.error), refused};
  return {refused ? capture_failure(cudaGetErrorString(error)) : std::move(queued), refused};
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
