// Launching kernels, their attributes, and occupancy.

#include "simulator/runtime/code.hpp"
#include "simulator/runtime/launches.hpp"
#include "simulator/runtime/operations.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

/// With this many registers for each thread, a multiprocessor still holds all its threads.
constexpr int reported_registers = 32;

KernelOnGpu& current_kernel(Call& call, const void* function) {
  return kernel_on(call, call.thread.gpu, function);
}

std::uint64_t threads_in(const dim3& block) { return Dim3{block.x, block.y, block.z}.size(); }

void set_attribute(KernelOnGpu& kernel, cudaFuncAttribute attribute, int value) {
  const KernelInfo& info = kernel.loaded.info;
  switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize:
      require(value >= 0 &&
              static_cast<std::size_t>(value) + info.static_shared_bytes <= max_shared_bytes);
      kernel.max_dynamic_shared_bytes = static_cast<std::size_t>(value);
      return;
    case cudaFuncAttributePreferredSharedMemoryCarveout:
      require(value >= cudaSharedmemCarveoutDefault && value <= cudaSharedmemCarveoutMaxShared);
      kernel.shared_carveout = value;
      return;
    case cudaFuncAttributeRequiredClusterWidth:
    case cudaFuncAttributeRequiredClusterHeight:
    case cudaFuncAttributeRequiredClusterDepth:
      require(value >= 0);
      require(!info.required_cluster, cudaErrorNotPermitted);
      kernel.cluster.at(attribute - cudaFuncAttributeRequiredClusterWidth) =
          static_cast<std::uint32_t>(value);
      return;
    case cudaFuncAttributeNonPortableClusterSizeAllowed:
      kernel.allows_large_clusters = value != 0;
      return;
    case cudaFuncAttributeClusterSchedulingPolicyPreference: return;
    default: throw CudaError{cudaErrorInvalidValue};
  }
}

cudaFuncAttributes attributes_of_kernel(const KernelOnGpu& kernel) {
  const Dim3 cluster = required_cluster(kernel).value_or(Dim3{0, 0, 0});
  cudaFuncAttributes all{};
  all.sharedSizeBytes = kernel.loaded.info.static_shared_bytes;
  all.localSizeBytes = kernel.loaded.info.local_bytes;
  all.maxThreadsPerBlock = static_cast<int>(largest_block(kernel));
  all.numRegs = reported_registers;
  all.ptxVersion = all.binaryVersion = compute_capability;
  all.maxDynamicSharedSizeBytes = static_cast<int>(kernel.max_dynamic_shared_bytes);
  all.preferredShmemCarveout = kernel.shared_carveout;
  all.requiredClusterWidth = static_cast<int>(cluster.x);
  all.requiredClusterHeight = static_cast<int>(cluster.y);
  all.requiredClusterDepth = static_cast<int>(cluster.z);
  all.nonPortableClusterSizeAllowed = kernel.allows_large_clusters ? 1 : 0;
  return all;
}

void launch(Call& call, const cudaLaunchConfig_t& config, const void* function, void** arguments) {
  Stream& stream = stream_of(call, config.stream);
  require(stream.gpu == call.thread.gpu, cudaErrorInvalidResourceHandle);
  submit(call, stream, checked_launch(call, stream.gpu, function, config, arguments));
}

}  // namespace

extern "C" {

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return on_machine([&](Call& call) { launch(call, out(config), function, arguments); });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream};
  return on_machine([&](Call& call) { launch(call, config, function, arguments); });
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, std::size_t shared_bytes,
                                        cudaStream_t stream) {
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, &cooperative, 1};
  return on_machine([&](Call& call) { launch(call, config, function, arguments); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return on_machine(
      [&](Call& call) { out(attributes) = attributes_of_kernel(current_kernel(call, function)); });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return on_machine(
      [&](Call& call) { set_attribute(current_kernel(call, function), attribute, value); });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*hint*/) {
  return on_host([&](Call& call) { kernel_symbol(call, function); });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return on_host([&](Call& call) { out(name) = kernel_symbol(call, function).name.c_str(); });
}

cudaError_t cudaFuncGetParamInfo(const void* function, std::size_t index, std::size_t* offset,
                                 std::size_t* bytes) {
  return on_machine([&](Call& call) {
    const auto& parameters = current_kernel(call, function).loaded.info.parameters;
    require(index < parameters.size());
    out(offset) = parameters[index].offset;
    if (bytes != nullptr) *bytes = parameters[index].bytes;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, std::size_t shared_bytes, unsigned flags) {
  return on_machine([&](Call& call) {
    require(threads > 0 && flags <= cudaOccupancyDisableCachingOverride);
    out(blocks) = static_cast<int>(resident_blocks(current_kernel(call, function),
                                                   static_cast<unsigned>(threads), shared_bytes));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, std::size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                shared_bytes, cudaOccupancyDefault);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* bytes, const void* function,
                                                      int blocks, int threads) {
  return on_machine([&](Call& call) {
    const KernelOnGpu& kernel = current_kernel(call, function);
    const auto wanted = static_cast<unsigned>(blocks);
    require(blocks > 0 && resident_blocks(kernel, static_cast<unsigned>(threads), 0) >= wanted);
    const std::size_t taken = kernel.loaded.info.static_shared_bytes + reserved_shared_bytes;
    out(bytes) =
        std::min(shared_bytes_per_multiprocessor / wanted - taken, kernel.max_dynamic_shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* function,
                                                 const cudaLaunchConfig_t* config) {
  return on_machine([&](Call& call) {
    const KernelOnGpu& kernel = current_kernel(call, function);
    const std::optional<Dim3> required = required_cluster(kernel);
    const bool fits = out(config).dynamicSmemBytes <= kernel.max_dynamic_shared_bytes;
    out(blocks) =
        fits ? static_cast<int>(required ? required->size() : largest_cluster(kernel)) : 0;
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                           const cudaLaunchConfig_t* config) {
  return on_machine([&](Call& call) {
    const KernelOnGpu& kernel = current_kernel(call, function);
    const std::uint64_t size = cluster_of(kernel, out(config)).size();
    require(size > 0 && size <= largest_cluster(kernel), cudaErrorInvalidClusterSize);
    const unsigned blocks =
        resident_blocks(kernel, threads_in(config->blockDim), config->dynamicSmemBytes);
    out(clusters) = static_cast<int>(reported_multiprocessors(call) / size * blocks);
  });
}

}  // extern "C"
}  // namespace lockstep::sim
