#pragma once

#include "collectives/backends/gpu/launches.hpp"

// The few operations that only a GPU can do. All other device code is plain C++ that calls these,
// so the tests can compile it for the host with definitions of their own.
#ifdef __CUDACC__
#define LOCKSTEP_ON_GPU __device__ __forceinline__

namespace lockstep::gpu::hardware {

LOCKSTEP_ON_GPU unsigned thread() { return threadIdx.x; }
LOCKSTEP_ON_GPU unsigned threads() { return blockDim.x; }
LOCKSTEP_ON_GPU unsigned block() { return blockIdx.x; }
LOCKSTEP_ON_GPU unsigned blocks() { return gridDim.x; }
LOCKSTEP_ON_GPU unsigned layer() { return blockIdx.y; }
LOCKSTEP_ON_GPU void sync() { __syncthreads(); }

LOCKSTEP_ON_GPU void store_release(std::uint64_t* flag, std::uint64_t value) {
  asm volatile("st.release.sys.u64 [%0], %1;" : : "l"(flag), "l"(value) : "memory");
}

LOCKSTEP_ON_GPU std::uint64_t load_acquire(const std::uint64_t* flag) {
  std::uint64_t value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(flag) : "memory");
  return value;
}

LOCKSTEP_ON_GPU std::uint64_t nanoseconds() {
  std::uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// `work` is a grid constant. Otherwise, indexing its arrays would copy them to each thread's local
/// memory.
template <class Work>
__global__ void __launch_bounds__(512, 1) run(const __grid_constant__ Work work) {
  work();
}

template <class Work>
const void* kernel_of() {
  return reinterpret_cast<const void*>(run<Work>);
}

}  // namespace lockstep::gpu::hardware
#endif

namespace lockstep::gpu {

inline unsigned threads_in_a_block() {
  static const int limit = attribute(cudaDevAttrMaxThreadsPerBlock);
  return limit < 512 ? static_cast<unsigned>(limit) : 512;
}

/// Launches a grid of `blocks` x `layers` blocks. With several layers the launch is cooperative,
/// which guarantees that all blocks run at the same time.
template <class Work>
void launch(Work work, unsigned blocks, unsigned layers, cudaStream_t stream) {
  void* arguments[] = {&work};
  const void* kernel = hardware::kernel_of<Work>();
  const dim3 grid(blocks, layers);
  const dim3 block(threads_in_a_block());
  check(layers > 1 ? cudaLaunchCooperativeKernel(kernel, grid, block, arguments, 0, stream)
                   : cudaLaunchKernel(kernel, grid, block, arguments, 0, stream),
        "launch a kernel");
}

template <class Item>
struct ForEach {
  Item item;
  std::size_t count;

  LOCKSTEP_ON_GPU void operator()() const {
    const std::size_t threads = hardware::threads();
    for (std::size_t i = hardware::block() * threads + hardware::thread(); i < count;
         i += hardware::blocks() * threads) {
      item(i);
    }
  }
};

/// Calls `item(i)` for each i below `count`.
template <class Item>
void launch_each(const Item& item, std::size_t count, cudaStream_t stream) {
  static const auto limit = 4 * static_cast<std::size_t>(attribute(cudaDevAttrMultiProcessorCount));
  const std::size_t blocks = (count + threads_in_a_block() - 1) / threads_in_a_block();
  if (count > 0)
    launch(ForEach<Item>{item, count}, static_cast<unsigned>(blocks < limit ? blocks : limit), 1,
           stream);
}

}  // namespace lockstep::gpu
