#pragma once

#include <cuda_runtime_api.h>

#include <lockstep/detail/fused_launch.hpp>

// The kernel launches that the host code uses. Pointers refer to device memory, and each function
// only queues its work on a stream.
namespace lockstep::gpu {

/// Throws EnvironmentError unless `error` is cudaSuccess. `doing` completes "CUDA cannot ...".
void check(cudaError_t error, const char* doing);
/// Returns an attribute of the calling thread's device.
int attribute(cudaDeviceAttr which);

inline unsigned threads_in_a_block() {
  static const int limit = attribute(cudaDevAttrMaxThreadsPerBlock);
  return limit < 512 ? static_cast<unsigned>(limit) : 512;
}

struct Reduction {
  DType dtype;
  Op op;
  std::byte* to;
  const std::byte* left;
  const std::byte* right;  ///< If this is null, `left` is only divided.
  std::size_t count;
  int divisor = 1;
};

/// Loads the kernels of the next two functions for the calling thread's device. Otherwise CUDA
/// would load each at its first launch, and on a GPU that is newer than this build would take
/// seconds to compile it, while the other ranks wait.
void load_elementwise_kernels();

void launch_reduce(const Reduction& reduction, cudaStream_t stream);
/// Implements `Memory::changes`. The flags must start as zeros.
void launch_changes(std::byte* flags, const std::byte* data, std::size_t bytes, std::size_t period,
                    cudaStream_t stream);

/// Launches one of the built-in fused kernels.
cudaError_t launch_built_in(const FusedLaunch& arguments, cudaStream_t stream);

}  // namespace lockstep::gpu
