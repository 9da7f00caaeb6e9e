// What a simulated GPU says of itself. It is an H100 that lacks what is not modelled.

#include <cuda.h>

#include <cstdio>
#include <limits>

#include <fmt/core.h>

#include "simulator/runtime/launches.hpp"

namespace lockstep::sim {
namespace {

constexpr int first_pci_bus = 0x10;

/// The driver's numbers for attributes are the runtime's too, and it has a few more.
int attribute_of(const Call& call, int gpu, int attribute) {
  call.device(gpu);
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return compute_capability / 10;
    case cudaDevAttrComputeCapabilityMinor: return compute_capability % 10;
    case cudaDevAttrMultiProcessorCount: return static_cast<int>(reported_multiprocessors(call));
    case cudaDevAttrWarpSize: return warp_threads;
    case cudaDevAttrMaxThreadsPerBlock: return max_block_threads;
    case cudaDevAttrMaxBlockDimX: return max_block.x;
    case cudaDevAttrMaxBlockDimY: return max_block.y;
    case cudaDevAttrMaxBlockDimZ: return max_block.z;
    case cudaDevAttrMaxGridDimX: return max_grid.x;
    case cudaDevAttrMaxGridDimY: return max_grid.y;
    case cudaDevAttrMaxGridDimZ: return max_grid.z;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return threads_per_multiprocessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return blocks_per_multiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlock: return default_shared_bytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return max_shared_bytes;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return shared_bytes_per_multiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return reserved_shared_bytes;
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return 64 << 10;
    case cudaDevAttrL2CacheSize: return 50 << 20;
    case cudaDevAttrMaxPitch: return std::numeric_limits<int>::max();
    case cudaDevAttrTextureAlignment: return 512;
    case cudaDevAttrClockRate: return 1'980'000;
    case cudaDevAttrMemoryClockRate: return 2'619'000;
    case cudaDevAttrGlobalMemoryBusWidth: return 5120;
    case cudaDevAttrAsyncEngineCount: return 3;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio: return 2;
    case cudaDevAttrMemSyncDomainCount: return 4;
    case cudaDevAttrPciBusId: return first_pci_bus + gpu;

    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrClusterLaunch:
    case cudaDevAttrComputePreemptionSupported:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrEccEnabled:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrIpcEventSupport:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrUnifiedAddressing: return 1;

    case cudaDevAttrCanFlushRemoteWrites:
    case cudaDevAttrComputeMode:
    case cudaDevAttrDirectManagedMemAccessFromHost:
    case cudaDevAttrGPUDirectRDMASupported:
    case cudaDevAttrHostNativeAtomicSupported:
    case cudaDevAttrHostRegisterReadOnlySupported:
    case cudaDevAttrIntegrated:
    case cudaDevAttrIsMultiGpuBoard:
    case cudaDevAttrKernelExecTimeout:
    case cudaDevAttrMaxAccessPolicyWindowSize:
    case cudaDevAttrMaxPersistingL2CacheSize:
    case cudaDevAttrMemoryPoolSupportedHandleTypes:
    case cudaDevAttrMultiGpuBoardGroupID:
    case cudaDevAttrPageableMemoryAccess:
    case cudaDevAttrPageableMemoryAccessUsesHostPageTables:
    case cudaDevAttrPciDeviceId:
    case cudaDevAttrPciDomainId:
    case cudaDevAttrTccDriver:
    // A library that asks before it uses these can then fall back on plain peer memory.
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
#if CUDA_VERSION >= 12040
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
#endif
      return 0;
    default: Call::refuse(fmt::format("device attribute {}", attribute));
  }
}

/// What concerns textures, surfaces and graphics stays at zero.
cudaDeviceProp properties_of(const Call& call, int gpu) {
  cudaDeviceProp all{.name = "Simulated H100"};
  const auto set = [&]<class Field>(Field& field, cudaDeviceAttr attribute) {
    field = static_cast<Field>(attribute_of(call, gpu, attribute));
  };
  all.totalGlobalMem = gpu_memory_bytes;
  fmt::format_to(all.uuid.bytes, "simulated GPU {}", gpu);
  set(all.major, cudaDevAttrComputeCapabilityMajor);
  set(all.minor, cudaDevAttrComputeCapabilityMinor);
  set(all.multiProcessorCount, cudaDevAttrMultiProcessorCount);
  set(all.warpSize, cudaDevAttrWarpSize);
  set(all.maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock);
  set(all.maxThreadsDim[0], cudaDevAttrMaxBlockDimX);
  set(all.maxThreadsDim[1], cudaDevAttrMaxBlockDimY);
  set(all.maxThreadsDim[2], cudaDevAttrMaxBlockDimZ);
  set(all.maxGridSize[0], cudaDevAttrMaxGridDimX);
  set(all.maxGridSize[1], cudaDevAttrMaxGridDimY);
  set(all.maxGridSize[2], cudaDevAttrMaxGridDimZ);
  set(all.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor);
  set(all.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor);
  set(all.sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock);
  set(all.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  set(all.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  set(all.reservedSharedMemPerBlock, cudaDevAttrReservedSharedMemoryPerBlock);
  set(all.totalConstMem, cudaDevAttrTotalConstantMemory);
  set(all.regsPerBlock, cudaDevAttrMaxRegistersPerBlock);
  set(all.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor);
  set(all.l2CacheSize, cudaDevAttrL2CacheSize);
  set(all.memPitch, cudaDevAttrMaxPitch);
  set(all.textureAlignment, cudaDevAttrTextureAlignment);
  set(all.memoryBusWidth, cudaDevAttrGlobalMemoryBusWidth);
  set(all.asyncEngineCount, cudaDevAttrAsyncEngineCount);
  set(all.pciBusID, cudaDevAttrPciBusId);
  set(all.canMapHostMemory, cudaDevAttrCanMapHostMemory);
  set(all.canUseHostPointerForRegisteredMem, cudaDevAttrCanUseHostPointerForRegisteredMem);
  set(all.clusterLaunch, cudaDevAttrClusterLaunch);
  set(all.computePreemptionSupported, cudaDevAttrComputePreemptionSupported);
  set(all.concurrentKernels, cudaDevAttrConcurrentKernels);
  set(all.concurrentManagedAccess, cudaDevAttrConcurrentManagedAccess);
  set(all.cooperativeLaunch, cudaDevAttrCooperativeLaunch);
  set(all.ECCEnabled, cudaDevAttrEccEnabled);
  set(all.globalL1CacheSupported, cudaDevAttrGlobalL1CacheSupported);
  set(all.hostRegisterSupported, cudaDevAttrHostRegisterSupported);
  set(all.ipcEventSupported, cudaDevAttrIpcEventSupport);
  set(all.localL1CacheSupported, cudaDevAttrLocalL1CacheSupported);
  set(all.managedMemory, cudaDevAttrManagedMemory);
  set(all.memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported);
  set(all.streamPrioritiesSupported, cudaDevAttrStreamPrioritiesSupported);
  set(all.unifiedAddressing, cudaDevAttrUnifiedAddressing);
#if CUDART_VERSION < 13000
  set(all.clockRate, cudaDevAttrClockRate);
  set(all.memoryClockRate, cudaDevAttrMemoryClockRate);
  set(all.deviceOverlap, cudaDevAttrGpuOverlap);
#endif
  return all;
}

}  // namespace

extern "C" {

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu) {
  return on_host([&](Call& call) { out(value) = attribute_of(call, gpu, attribute); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  return on_host([&](Call& call) { out(properties) = properties_of(call, gpu); });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int gpu) {
  return on_host([&](Call& call) {
    require(text != nullptr && length > 0);
    std::snprintf(text, static_cast<std::size_t>(length), "0000:%02X:00.0",
                  attribute_of(call, gpu, cudaDevAttrPciBusId));
  });
}

cudaError_t cudaDeviceGetByPCIBusId(int* gpu, const char* text) {
  return on_host([&](Call& call) {
    require(text != nullptr);
    // The bus comes before the last colon, and the domain before it may be left out.
    const std::string id = text;
    const std::string bus = id.substr(0, id.rfind(':'));
    const long found = std::strtol(&bus[bus.rfind(':') + 1], nullptr, 16) - first_pci_bus;
    require(found >= 0 && found < call.process.gpus, cudaErrorInvalidDevice);
    out(gpu) = static_cast<int>(found);
  });
}

}  // extern "C"
}  // namespace lockstep::sim
