#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "collectives/support/leading_number.hpp"
#include "collectives/tests/stand_in/stand_in.hpp"

using stand_in::is_on_device;
using Time = std::chrono::steady_clock::time_point;

struct CUstream_st {
  int device;
  std::deque<stand_in::Step> steps{};
  bool was_queried = true;
};

struct CUevent_st {
  bool timed;
  cudaStream_t stream = nullptr;
  std::shared_ptr<std::optional<Time>> happened{};
};

namespace {

constexpr int processors = 8;
constexpr int threads_in_a_block = 4;

std::recursive_mutex lock;
thread_local int device = 0;
cudaError_t sticky_error = cudaSuccess;
std::set<cudaStream_t> streams;

int devices() {
  const char* count = std::getenv("STAND_IN_GPUS");
  return count != nullptr ? lockstep::leading_number(count) : 8;
}

/// Runs the stream's steps until one has to wait. Device memory must be accessible.
cudaError_t advance(cudaStream_t stream) {
  while (sticky_error == cudaSuccess && !stream->steps.empty()) {
    const cudaError_t state = stream->steps.front()();
    if (state == cudaErrorNotReady) return state;
    stream->steps.pop_front();
    sticky_error = state;
  }
  return sticky_error;
}

cudaError_t run(cudaStream_t stream) {
  const std::scoped_lock held(lock);
  if (stream->steps.empty()) return sticky_error;
  stand_in::set_accessible(true);
  const cudaError_t state = advance(stream);
  stand_in::set_accessible(false);
  return state;
}

/// Accepts work only for a stream of the calling thread's device. Work for the default stream is
/// dropped.
cudaError_t queue(cudaStream_t stream, stand_in::Step step) {
  const std::scoped_lock held(lock);
  if (stream == nullptr) return sticky_error;
  if (!streams.contains(stream) || stream->device != device) return cudaErrorInvalidResourceHandle;
  stream->steps.push_back(std::move(step));
  stream->was_queried = false;
  return sticky_error;
}

template <class Work>
cudaError_t queue_work(cudaStream_t stream, const Work& work) {
  return queue(stream, [work] {
    work();
    return cudaSuccess;
  });
}

}  // namespace

void stand_in::enqueue(cudaStream_t stream, Step step) {
  if (queue(stream, std::move(step)) == cudaErrorInvalidResourceHandle) std::abort();
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (devices() == 0) return cudaErrorNoDevice;
  *count = devices();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int wanted) {
  if (wanted < 0 || wanted >= devices()) return cudaErrorInvalidDevice;
  device = wanted;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* own) {
  *own = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "stand-in, not a GPU"};
  properties->totalGlobalMem = std::size_t{2} << 30;
  properties->major = 9;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int /*device*/) {
  *value = which == cudaDevAttrMultiProcessorCount  ? processors
           : which == cudaDevAttrMaxThreadsPerBlock ? threads_in_a_block
           : which == cudaDevAttrL2CacheSize        ? 64 << 10
                                                    : 0;
  return *value != 0 ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int which) {
  std::snprintf(text, static_cast<std::size_t>(length), "0000:%02x:00.0", which);
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
  return (text = "error " + std::to_string(error) + " of the stand-in").c_str();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock held(lock);
  streams.insert(*stream = new CUstream_st{device});
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::scoped_lock held(lock);
  if (stream->was_queried) return run(stream);
  stream->was_queried = true;
  return cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  cudaError_t state = cudaSuccess;
  while ((state = run(stream)) == cudaErrorNotReady) std::this_thread::yield();
  return state;
}

// The stream is not deleted, because events may still refer to it.
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  run(stream);
  const std::scoped_lock held(lock);
  streams.erase(stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->stream = stream;
  event->happened = std::make_shared<std::optional<Time>>();
  return queue_work(stream, [at = event->happened] { *at = std::chrono::steady_clock::now(); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return queue(stream, [at = event->happened, other = event->stream] {
    // Run the other stream only as far as the event, so that its later work stays undone.
    while (at && !*at && other->steps.front()() == cudaSuccess) other->steps.pop_front();
    return at && !*at ? cudaErrorNotReady : cudaSuccess;
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->timed || !end->timed || !start->happened || !end->happened)
    return cudaErrorInvalidResourceHandle;
  if (!*start->happened || !*end->happened) return cudaErrorNotReady;
  *milliseconds =
      std::chrono::duration<float, std::milli>(**end->happened - **start->happened).count();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** start, size_t bytes) {
  const std::scoped_lock held(lock);
  *start = stand_in::allocate(bytes);
  return *start != nullptr ? sticky_error : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* start) {
  const std::set<cudaStream_t> all = [] {
    const std::scoped_lock held(lock);
    return streams;
  }();
  for (cudaStream_t stream : all) cudaStreamSynchronize(stream);
  const std::scoped_lock held(lock);
  return stand_in::release(start) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMallocAsync(void** start, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(start, bytes);
}

cudaError_t cudaFreeAsync(void* start, cudaStream_t stream) {
  return queue_work(stream, [start] { stand_in::release(start); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  const std::scoped_lock held(lock);
  if (bytes > 0 && !is_on_device(to, bytes)) return cudaErrorInvalidValue;
  return queue_work(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const std::scoped_lock held(lock);
  const auto* source = static_cast<const char*>(from);
  const auto* target = static_cast<const char*>(to);
  if (is_on_device(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_on_device(from, bytes) != (kind != cudaMemcpyHostToDevice) ||
      (source < target + bytes && target < source + bytes)) {
    return cudaErrorInvalidValue;
  }
  if (kind != cudaMemcpyHostToDevice)
    return queue_work(stream, [=] { std::memcpy(to, from, bytes); });
  return queue_work(stream, [=, staged = std::string(source, bytes)] {
    staged.copy(static_cast<char*>(to), bytes);
  });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* start) {
  const std::scoped_lock held(lock);
  return stand_in::share(start, *handle) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaIpcOpenMemHandle(void** start, cudaIpcMemHandle_t handle, unsigned /*flags*/) {
  const std::scoped_lock held(lock);
  *start = stand_in::map(handle);
  return *start != nullptr ? cudaSuccess : cudaErrorDeviceUninitialized;
}

cudaError_t cudaIpcCloseMemHandle(void* start) {
  const std::scoped_lock held(lock);
  return stand_in::release(start) ? cudaSuccess : cudaErrorInvalidValue;
}

// Graphs are not modelled. These exist only so that the worker links.
cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  return cudaErrorNotSupported;
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t*) { return cudaErrorNotSupported; }
cudaError_t cudaGraphInstantiate(cudaGraphExec_t*, cudaGraph_t, unsigned long long) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return cudaErrorNotSupported; }
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaErrorNotSupported; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return cudaErrorNotSupported; }

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t /*shared*/, cudaStream_t stream) {
  if (grid.x == 0 || block.x == 0 || block.x > threads_in_a_block)
    return cudaErrorInvalidConfiguration;
  return queue(stream, stand_in::as_fibers(*static_cast<const stand_in::Kernel*>(kernel),
                                           arguments[0], grid, block.x));
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared, cudaStream_t stream) {
  if (grid.x * grid.y > processors) return cudaErrorCooperativeLaunchTooLarge;
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
