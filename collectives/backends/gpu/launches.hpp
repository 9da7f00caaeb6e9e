#pragma once

#include <cuda_runtime_api.h>

#include <lockstep/detail/dtype.hpp>

// The kernel launches that the host code uses. Pointers refer to device memory, and each function
// only queues its work on a stream.
namespace lockstep::gpu {

/// Throws EnvironmentError unless `error` is cudaSuccess. `doing` completes "CUDA cannot ...".
void check(cudaError_t error, const char* doing);
/// Returns an attribute of the calling thread's device.
int attribute(cudaDeviceAttr which);

struct Reduction {
  DType dtype;
  Op op;
  std::byte* to;
  const std::byte* left;
  const std::byte* right;  ///< If this is null, `left` is only divided.
  std::size_t count;
  int divisor = 1;
};

void launch_reduce(const Reduction& reduction, cudaStream_t stream);
/// Implements `Memory::changes`. The flags must start as zeros.
void launch_changes(std::byte* flags, const std::byte* data, std::size_t bytes, std::size_t period,
                    cudaStream_t stream);

constexpr int max_fused_ranks = 16;
constexpr int max_fused_blocks = 32;
constexpr std::size_t fused_stage_bytes = 256 << 10;
constexpr std::size_t fused_lane_bytes = 128;

/// One rank's memory for the fused kernels, which its peers map. It starts as zeros.
struct FusedArea {
  /// The flags, indexed by block, slot and writing rank. Each rank polls its own copies, so that
  /// polling never crosses a link.
  std::uint64_t flags[max_fused_blocks][2][max_fused_ranks];
  std::uint64_t rounds[max_fused_blocks];
  std::uint64_t missing_rank;  ///< It is 0, or 1 + the rank for which a wait has timed out.
  alignas(fused_lane_bytes) std::byte stages[max_fused_blocks][2][fused_stage_bytes];
};

/// The arguments of one launch of a fused kernel.
struct FusedLaunch {
  DType dtype;
  Op op;
  bool two_shot;
  std::size_t count;
  int world;
  int first_rank;
  int ranks;  ///< The number of ranks in this launch. If there are several, it is cooperative.
  int blocks;
  std::uint64_t timeout_nanoseconds;
  FusedArea* areas[max_fused_ranks];
  const std::byte* inputs[max_fused_ranks];
  std::byte* outputs[max_fused_ranks];
};

void launch_fused(const FusedLaunch& arguments, cudaStream_t stream);

}  // namespace lockstep::gpu
