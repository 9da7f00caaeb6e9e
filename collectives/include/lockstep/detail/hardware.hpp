// This header is installed only so that nvcc can compile a user's kernel. It is not an interface,
// and any release may change it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

// The few operations that only a GPU can do. All other device code is plain C++ that calls these.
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

LOCKSTEP_ON_GPU void store_relaxed(std::uint64_t* flag, std::uint64_t value) {
  asm volatile("st.relaxed.sys.u64 [%0], %1;" : : "l"(flag), "l"(value) : "memory");
}

LOCKSTEP_ON_GPU std::uint64_t load_relaxed(const std::uint64_t* flag) {
  std::uint64_t value;
  asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(value) : "l"(flag) : "memory");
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

namespace lockstep::gpu {

/// Launches a grid of `blocks` x `layers` blocks. With several layers the launch is cooperative,
/// which guarantees that all blocks run at the same time. With no blocks, the kernel is only
/// loaded.
template <class Work>
cudaError_t launch(Work work, unsigned blocks, unsigned layers, unsigned threads,
                   cudaStream_t stream) {
  void* arguments[] = {&work};
  const void* kernel = hardware::kernel_of<Work>();
  if (cudaFuncAttributes unused; blocks == 0) return cudaFuncGetAttributes(&unused, kernel);
  const dim3 grid(blocks, layers);
  return layers > 1 ? cudaLaunchCooperativeKernel(kernel, grid, dim3(threads), arguments, 0, stream)
                    : cudaLaunchKernel(kernel, grid, dim3(threads), arguments, 0, stream);
}

}  // namespace lockstep::gpu
