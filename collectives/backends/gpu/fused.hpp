#pragma once

#include <barrier>

#include "collectives/backends/gpu/stream_communicator.hpp"
#include "collectives/kernels/kernel.hpp"

// Runs fused kernels on GPUs.
namespace lockstep::gpu {

/// A kernel, together with the function that launches its device code.
struct FusedKernel {
  Kernel kernel;
  decltype(CudaKernel::launch) launch;
};

/// Finds the device code of a built-in kernel, or of one that was loaded from `library`. Throws
/// UsageError if the library has none that this Lockstep can run.
FusedKernel with_device_code(Kernel kernel, const std::string& library);

Capabilities fused_capabilities();

/// Connects ranks that each have a process and a GPU of their own. All ranks must call it. Throws
/// EnvironmentError if the GPUs have no peer access.
std::unique_ptr<Communicator> connect_by_ipc(const FusedKernel& kernel, GpuRankContext& context);

/// The state shared by ranks that are threads on one GPU. They run in a single cooperative launch,
/// because separate launches might run one after the other, and the first would then wait for ever.
struct SharedLaunch {
  explicit SharedLaunch(int world) : all(world) {}

  std::barrier<> all;
  FusedLaunch arguments{};
  cudaError_t result = cudaSuccess;  ///< How the last launch ended.
};

std::unique_ptr<Communicator> connect_on_one_gpu(const FusedKernel& kernel, GpuRankContext& context,
                                                 SharedLaunch& meeting);

}  // namespace lockstep::gpu
