#include "collectives/backends/gpu/runtime.hpp"

#include <array>
#include <cctype>

#include <fmt/core.h>
#include "collectives/support/text.hpp"

namespace lockstep::gpu {

void check(cudaError_t error, const char* doing) {
  if (error != cudaSuccess)
    throw EnvironmentError(fmt::format("CUDA cannot {}: {}", doing, cudaGetErrorString(error)));
}

Gpus find_gpus() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (error == cudaErrorInsufficientDriver && driver == 0)
    throw EnvironmentError("no GPU: there is no NVIDIA driver");
  if (error == cudaErrorInsufficientDriver) {
    throw EnvironmentError(fmt::format("no GPU: the driver is for CUDA {}, and this build needs {}",
                                       driver / 1000, CUDART_VERSION / 1000));
  }
  if (error != cudaSuccess || count == 0) {
    throw EnvironmentError(fmt::format(
        "no GPU: {}", cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error)));
  }
  cudaDeviceProp first{};
  check(cudaGetDeviceProperties(&first, 0), "describe the GPU");
  if (first.major < 8) {
    throw EnvironmentError(fmt::format("no GPU: the {} is sm_{}{}, and Lockstep needs sm_80",
                                       first.name, first.major, first.minor));
  }
  return {count, first.name, first.totalGlobalMem};
}

std::string pci_address(int device) {
  std::array<char, 32> text{};
  check(cudaDeviceGetPCIBusId(text.data(), std::ssize(text), device), "describe the GPU");
  return lower_case(text.data());
}

void keep_pool_memory(int device) {
  cudaMemPool_t pool = nullptr;
  std::uint64_t bytes = UINT64_MAX;
  check(cudaDeviceGetMemPool(&pool, device), "find its memory pool");
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes),
        "set up its memory pool");
}

int attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "name its device");
  check(cudaDeviceGetAttribute(&value, which, device), "describe the GPU");
  return value;
}

Event::Event(bool timed) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming),
        "make an event");
  event_.reset(event);
}

double Event::seconds_since(const Event& earlier) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, earlier.get(), get()), "time two events");
  // The GPU's clock ticks only about every half microsecond, and callers cannot use a time of zero.
  return std::max(milliseconds * 1e-3, 1e-9);
}

Stream::Stream(int device) : device_(device) {
  select();
  cudaStream_t stream = nullptr;
  // The stream is non-blocking, as in PyTorch. A target that wrongly uses the default stream is
  // then not synchronised with this one by accident.
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  stream_.reset(stream);
}

void Stream::select() const { check(cudaSetDevice(device_), "select a GPU"); }

void Stream::record(const Event& event) const {
  check(cudaEventRecord(event.get(), get()), "record an event");
}

void Stream::wait_for(const Event& event) const {
  check(cudaStreamWaitEvent(get(), event.get(), 0), "wait for an event");
}

void Stream::finish() {
  check(cudaStreamSynchronize(get()), "finish its work");
  sources_.clear();
}

std::shared_ptr<std::byte[]> Stream::allocate(std::size_t bytes) {
  void* start = nullptr;
  check(cudaMalloc(&start, std::max<std::size_t>(bytes, 1)),
        ("allocate " + byte_size(bytes)).c_str());
  return {static_cast<std::byte*>(start), cudaFree};
}

void Stream::fill(Bytes to, ConstBytes pattern) {
  if (to.empty()) return;
  if (pattern.size() == 1) {
    return check(cudaMemsetAsync(to.data(), static_cast<int>(pattern[0]), to.size(), get()),
                 "fill memory");
  }
  // CUDA may read even pageable memory after the call has returned, when the caller's is gone.
  const ConstBytes used = pattern.first(std::min(to.size(), pattern.size()));
  const std::vector<std::byte>& source = sources_.emplace_back(used.begin(), used.end());
  check(cudaMemcpyAsync(to.data(), source.data(), source.size(), cudaMemcpyHostToDevice, get()),
        "copy to the GPU");
  spread(to, pattern.size());
}

void Stream::spread(Bytes data, std::size_t period) {
  for (std::size_t done = period; done < data.size(); done *= 2) {
    const std::size_t more = std::min(done, data.size() - done);
    copy(data.subspan(done, more), data.first(more));
  }
}

ConstBytes Stream::view(ConstBytes data) {
  if (data.empty()) return {};
  viewed_.resize(data.size());
  check(cudaMemcpyAsync(viewed_.data(), data.data(), data.size(), cudaMemcpyDeviceToHost, get()),
        "copy from the GPU");
  finish();
  return viewed_;
}

std::vector<std::uint8_t> Stream::changes(ConstBytes data, std::size_t period) {
  if (data.size() <= period) return std::vector<std::uint8_t>(data.empty() ? 0 : 1, 1);
  const Bytes flags = flags_.at_least((data.size() + period - 1) / period, *this);
  fill(flags, std::array{std::byte{0}});
  launch_changes(flags.data(), data.data(), data.size(), period, get());
  const auto found = elements_of<const std::uint8_t>(view(flags));
  return {found.begin(), found.end()};
}

void Stream::copy(Bytes to, ConstBytes from) {
  if (to.empty()) return;
  check(cudaMemcpyAsync(to.data(), from.data(), to.size(), cudaMemcpyDeviceToDevice, get()),
        "copy on the GPU");
}

void Stream::reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) {
  launch_reduce({dtype, op, to.data(), left.data(), right.data(), to.size() / size_of(dtype)},
                get());
}

void Stream::divide(DType dtype, Bytes values, int divisor) {
  launch_reduce({dtype, Op::sum, values.data(), values.data(), nullptr,
                 values.size() / size_of(dtype), divisor},
                get());
}

}  // namespace lockstep::gpu
