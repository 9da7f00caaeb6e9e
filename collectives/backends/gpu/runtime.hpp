#pragma once

#include "collectives/backends/gpu/gpus.hpp"
#include "collectives/backends/gpu/launches.hpp"
#include "collectives/core/growing_buffer.hpp"
#include "collectives/core/memory.hpp"

// RAII wrappers for CUDA's runtime. They throw EnvironmentError when CUDA fails.
namespace lockstep::gpu {

/// Describes this machine's GPUs. Throws, with the reason, if there is none that can be used.
Gpus find_gpus();
/// Returns text such as "0000:3b:00.0", which is how Linux names the device.
std::string pci_address(int device);
/// Makes the device's pool for stream-ordered allocations keep what is freed. By default it gives
/// that back at each synchronisation, and the next allocation must map it again.
void keep_pool_memory(int device);

class Event {
 public:
  explicit Event(bool timed);

  cudaEvent_t get() const { return event_.get(); }
  /// Both events must have completed.
  double seconds_since(const Event& earlier) const;

 private:
  std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> event_{nullptr, cudaEventDestroy};
};

/// A CUDA stream. As a `Memory`, it works on its device's memory in stream order.
class Stream final : public Memory {
 public:
  explicit Stream(int device);

  cudaStream_t get() const { return stream_.get(); }
  int device() const { return device_; }
  /// Makes this stream's device the current one for the calling thread.
  void select() const;
  void record(const Event& event) const;
  void wait_for(const Event& event) const;
  void finish();

  std::shared_ptr<std::byte[]> allocate(std::size_t bytes) override;
  void fill(Bytes to, ConstBytes pattern) override;
  ConstBytes view(ConstBytes data) override;
  std::vector<std::uint8_t> changes(ConstBytes data, std::size_t period) override;
  void copy(Bytes to, ConstBytes from) override;
  void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) override;
  void divide(DType dtype, Bytes values, int divisor) override;

  /// Repeats the first `period` bytes over the rest.
  void spread(Bytes data, std::size_t period);

 private:
  int device_;
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream_{nullptr, cudaStreamDestroy};
  std::vector<std::byte> viewed_;
  /// The sources of the copies from the host that may not have finished.
  std::vector<std::vector<std::byte>> sources_;
  GrowingBuffer flags_;
};

}  // namespace lockstep::gpu
