#pragma once

#include <barrier>

#include "collectives/backends/gpu/queued.hpp"
#include "collectives/kernels/kernel.hpp"

// The built-in kernels on GPUs.
namespace lockstep::gpu {

Capabilities fused_capabilities();

/// Collective, with a process and a GPU for each rank. Throws EnvironmentError with no peer access.
std::unique_ptr<Communicator> connect_by_ipc(const Kernel& kernel, GpuRankContext& context);

/// Where ranks that are threads on one GPU meet, to go into a single cooperative launch. Separate
/// launches might run one after the other, and the first would wait for ever.
struct Meeting {
  explicit Meeting(int world) : all(world) {}

  std::barrier<> all;
  Fusion fusion{};
};

std::unique_ptr<Communicator> connect_on_one_gpu(const Kernel& kernel, GpuRankContext& context,
                                                 Meeting& meeting);

}  // namespace lockstep::gpu
