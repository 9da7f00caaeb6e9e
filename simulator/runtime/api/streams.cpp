// Streams, host functions, and beginning and ending captures.

#include "simulator/runtime/streams.hpp"

#include <algorithm>

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/graphs.hpp"
#include "simulator/runtime/operations.hpp"

namespace lockstep::sim {
namespace {

/// Priorities are only kept for the program to read back. They promise no order.
constexpr int least_priority = 0;
constexpr int greatest_priority = -5;

std::vector<Ticket> work_to_await(Call& call, cudaStream_t handle) {
  const Stream& stream = stream_of(call, handle);
  check_not_capturing(call, stream);
  check_safe(call);
  return frontier_of(call, stream);
}

cudaStreamCaptureStatus status_of(const Call& call, const Stream& stream) {
  require(captures_blocking(call, stream).empty(), cudaErrorStreamCaptureImplicit);
  if (!stream.capture) return cudaStreamCaptureStatusNone;
  return stream.capture->is_invalid ? cudaStreamCaptureStatusInvalidated
                                    : cudaStreamCaptureStatusActive;
}

bool is_mode(cudaStreamCaptureMode mode) {
  return mode >= cudaStreamCaptureModeGlobal && mode <= cudaStreamCaptureModeRelaxed;
}

template <class Value, class Given>
void give_if_wanted(Value* place, const Given& value) {
  if (place != nullptr) *place = value;
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* handle, unsigned flags, int priority) {
  return on_machine([&](Call& call) {
    require(handle != nullptr && flags <= cudaStreamNonBlocking);
    Stream& stream = make_stream(call, call.thread.gpu,
                                 flags == 0 ? Stream::Kind::blocking : Stream::Kind::non_blocking);
    stream.priority = std::clamp(priority, greatest_priority, least_priority);
    // The handle owns nothing, because the process keeps its streams for ever.
    *handle = call.process.stream_handles.add({std::shared_ptr<void>(), &stream});
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return cudaStreamCreateWithPriority(handle, flags, least_priority);
}

cudaError_t cudaStreamCreate(cudaStream_t* handle) {
  return cudaStreamCreateWithFlags(handle, cudaStreamDefault);
}

/// The stream's work goes on.
cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return on_machine(
      [&](Call& call) { call.process.stream_handles.remove(handle)->is_retired = true; });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  give_if_wanted(least, least_priority);
  give_if_wanted(greatest, greatest_priority);
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return on_machine([&](Call& call) { out(priority) = stream_of(call, handle).priority; });
}

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return on_machine([&](Call& call) {
    const bool blocks = stream_of(call, handle).kind != Stream::Kind::non_blocking;
    out(flags) = blocks ? cudaStreamDefault : cudaStreamNonBlocking;
  });
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long* id) {
  return on_machine([&](Call& call) { out(id) = stream_of(call, handle).serial; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t handle, int* gpu) {
  return on_machine([&](Call& call) { out(gpu) = stream_of(call, handle).gpu; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return on_machine([&](Call& call) { wait_for(call, work_to_await(call, handle)); });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return on_machine([&](Call& call) { poll(call, work_to_await(call, handle)); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* data) {
  return on_machine([&](Call& call) {
    require(function != nullptr);
    submit(call, stream_of(call, handle), HostCall{[=] { function(data); }});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return on_machine([&](Call& call) {
    require(callback != nullptr && flags == 0);
    Stream& stream = stream_of(call, handle);
    check_not_capturing(call, stream);
    submit(call, stream, HostCall{[=] { callback(handle, cudaSuccess, data); }});
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return on_machine([&](Call& call) {
    require(is_mode(mode));
    begin_capture(call, stream_of(call, handle), mode);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return on_machine([&](Call& call) {
    give_if_wanted(graph, nullptr);
    give_if_wanted(graph, end_capture(call, stream_of(call, handle)));
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return on_host([&](Call& call) {
    require(is_mode(out(mode)));
    std::swap(*mode, call.thread.capture_mode);
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return on_machine([&](Call& call) { out(status) = status_of(call, stream_of(call, handle)); });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** tail,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** edges,
#endif
                                     std::size_t* tail_size) {
  return on_machine([&](Call& call) {
    Stream& stream = stream_of(call, handle);
    out(status) = status_of(call, stream);
    if (*status != cudaStreamCaptureStatusActive) return;
    stream.tail_handles.clear();
    for (const std::size_t node : stream.captured_tail)
      stream.tail_handles.push_back(handle_of_node(call, stream.capture->graph, node));
    give_if_wanted(id, stream.capture->id);
    give_if_wanted(graph, stream.capture->handle);
    give_if_wanted(tail, stream.tail_handles.data());
    give_if_wanted(tail_size, stream.tail_handles.size());
#if CUDART_VERSION >= 13000
    // A null pointer stands for edges that are all of the ordinary kind.
    give_if_wanted(edges, nullptr);
#endif
  });
}

}  // extern "C"
}  // namespace lockstep::sim
