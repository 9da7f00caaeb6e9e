// This header is installed only so that nvcc can compile a user's kernel. It is not an interface,
// and any release may change it.
#pragma once

#include <cuda_runtime_api.h>

#include <lockstep/detail/dtype.hpp>

// What Lockstep's worker and a fused kernel on a GPU must agree on.
namespace lockstep::gpu {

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
  bool two_shot;  ///< Chooses between the built-in kernels.
  std::size_t count;
  int world;
  int first_rank;
  int ranks;   ///< The number of ranks in this launch. If there are several, it is cooperative.
  int blocks;  ///< If this is 0, the kernel is only loaded.
  unsigned threads;  ///< In each block.
  std::uint64_t timeout_nanoseconds;
  FusedArea* areas[max_fused_ranks];
  const std::byte* inputs[max_fused_ranks];
  std::byte* outputs[max_fused_ranks];
  bool registered;  ///< The inputs and outputs of the peers are set too.
};

/// What a kernel that nvcc has compiled offers the worker. The library launches its own device
/// code, because only the CUDA runtime that it is linked with knows that code.
struct CudaKernel {
  /// Raise this with any change to this file or to the types, except for a new last member of
  /// FusedLaunch, which an older kernel does not copy. The worker runs only its own version.
  static constexpr std::uint32_t present_version = 2;

  std::uint32_t version;
  cudaError_t (*launch)(const FusedLaunch& arguments, cudaStream_t stream);
};

}  // namespace lockstep::gpu
