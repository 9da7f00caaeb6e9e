#pragma once

#include <barrier>

#include "collectives/backends/gpu/stream_communicator.hpp"
#include "collectives/kernels/kernel.hpp"

// Runs the built-in fused kernels on GPUs.
namespace lockstep::gpu {

Capabilities fused_capabilities();

/// Connects ranks that each have a process and a GPU of their own. All ranks must call it. Throws
/// EnvironmentError if the GPUs have no peer access.
std::unique_ptr<Communicator> connect_by_ipc(const Kernel& kernel, GpuRankContext& context);

/// The state shared by ranks that are threads on one GPU. They run in a single cooperative launch,
/// because separate launches might run one after the other, and the first would then wait for ever.
struct SharedLaunch {
  explicit SharedLaunch(int world) : all(world) {}

  std::barrier<> all;
  FusedLaunch arguments{};
};

std::unique_ptr<Communicator> connect_on_one_gpu(const Kernel& kernel, GpuRankContext& context,
                                                 SharedLaunch& meeting);

}  // namespace lockstep::gpu
