#pragma once

#include "simulator/runtime/call.hpp"

namespace lockstep::sim {

constexpr unsigned warp_threads = 32;
constexpr unsigned portable_cluster_blocks = 8;
constexpr std::size_t reserved_shared_bytes = 1
                                              << 10;  ///< What CUDA keeps for itself in each block.
constexpr Dim3 max_block{1024, 1024, 64};
constexpr Dim3 max_grid{0x7FFFFFFF, 65535, 65535};

/// Checks a launch as CUDA does, and copies its arguments. The stream in `config` is ignored.
KernelCall checked_launch(Call& call, int gpu, const void* function,
                          const cudaLaunchConfig_t& config, void** arguments);

/// Returns the cluster that the kernel demands, if it does.
std::optional<Dim3> required_cluster(const KernelOnGpu& kernel);
/// Returns the cluster that a launch would have. It need not be a valid one.
Dim3 cluster_of(const KernelOnGpu& kernel, const cudaLaunchConfig_t& config);
unsigned largest_cluster(const KernelOnGpu& kernel);
unsigned largest_block(const KernelOnGpu& kernel);

/// How many such blocks one multiprocessor holds. PTX does not say how many registers a kernel
/// takes, so they never limit it.
unsigned resident_blocks(const KernelOnGpu& kernel, std::uint64_t threads,
                         std::size_t dynamic_shared_bytes);

/// The number that programs are told. Many size their grids by it, so it is smaller than an H100's
/// where there are many GPUs to simulate. A launch may still fill a whole H100.
unsigned reported_multiprocessors(const Call& call);

}  // namespace lockstep::sim
