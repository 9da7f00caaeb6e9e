#include "trainers/devices/gpu/cuda_device.hpp"

#include "collectives/backends/gpu/runtime.hpp"
#include "trainers/devices/gpu/tasks.hpp"
#include "trainers/devices/task_device.hpp"

namespace lockstep::gpu {
namespace {

class CudaDevice final : public TaskDevice {
 public:
  explicit CudaDevice(int device) : stream_(device) {}

  std::shared_ptr<void> mark() override {
    auto event = std::make_shared<Event>(false);
    stream_.record(*event);
    return event;
  }

  void finish() override { stream_.finish(); }

 private:
  Memory& memory() override { return stream_; }
  void run(const Task& task) override { launch_task(task, stream_.get()); }

  // Allocation is stream-ordered, because cudaFree would wait for the bucket that is being reduced.
  std::uintptr_t allocate(std::size_t bytes) override {
    void* start = nullptr;
    bytes = std::max<std::size_t>(bytes, 1);
    check(cudaMallocAsync(&start, bytes, stream_.get()), "allocate a tensor");
    check(cudaMemsetAsync(start, 0, bytes, stream_.get()), "clear a tensor");
    return reinterpret_cast<std::uintptr_t>(start);
  }

  void release(std::uintptr_t address) override {
    cudaFreeAsync(reinterpret_cast<void*>(address), stream_.get());
  }

  Stream stream_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(int device) {
  return std::make_unique<CudaDevice>(device);
}

}  // namespace lockstep::gpu
