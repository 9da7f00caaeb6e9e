#pragma once

#include <cuda_runtime_api.h>

#include "collectives/types/dtype.hpp"

// All that the host side asks of device code. Pointers are the device's, and work is only queued.
namespace lockstep::gpu {

/// Throws EnvironmentError.
void check(cudaError_t error, const char* doing);
/// Of the calling thread's device.
int attribute(cudaDeviceAttr which);

struct Reduction {
  DType dtype;
  Op op;
  std::byte* to;
  const std::byte* left;
  const std::byte* right;  ///< May be null.
  std::size_t count;
  int divisor = 1;
};

void launch_reduce(const Reduction& reduction, cudaStream_t stream);
/// Sets the flag of the first tile, and of each that differs from the one before.
void launch_changes(std::byte* flags, const std::byte* data, std::size_t bytes, std::size_t period,
                    cudaStream_t stream);

constexpr int most_fused_ranks = 16;
constexpr int most_fused_blocks = 32;
constexpr std::size_t fused_stage_bytes = 256 << 10;
constexpr std::size_t fused_lane_bytes = 128;

/// One rank's memory for the fused kernels, which its peers map. It starts as zeros.
struct FusedArea {
  /// By block, slot and writer. A rank polls its own copies, and never across a link.
  std::uint64_t flags[most_fused_blocks][2][most_fused_ranks];
  std::uint64_t rounds[most_fused_blocks];
  std::uint64_t absent;  ///< 1 + the rank that a wait gave up on.
  alignas(fused_lane_bytes) std::byte stages[most_fused_blocks][2][fused_stage_bytes];
};

struct Fusion {
  DType dtype;
  Op op;
  bool two_shot;
  std::size_t count;
  int world;
  int first_rank;
  int ranks;  ///< In this launch. Several make it cooperative.
  int blocks;
  std::uint64_t patience_nanoseconds;
  FusedArea* areas[most_fused_ranks];
  const std::byte* inputs[most_fused_ranks];
  std::byte* outputs[most_fused_ranks];
};

void launch_fused(const Fusion& fusion, cudaStream_t stream);

}  // namespace lockstep::gpu
