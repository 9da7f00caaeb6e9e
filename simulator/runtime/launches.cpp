#include "simulator/runtime/launches.hpp"

#include <cstring>
#include <span>

#include <fmt/core.h>

#include "simulator/runtime/code.hpp"

namespace lockstep::sim {
namespace {

Dim3 from_cuda(const auto& size) { return {size.x, size.y, size.z}; }

bool fits(const Dim3& size, const Dim3& most) {
  return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= most.x && size.y <= most.y &&
         size.z <= most.z;
}

std::span<const cudaLaunchAttribute> attributes_of(const cudaLaunchConfig_t& config) {
  require(config.attrs != nullptr || config.numAttrs == 0);
  return {config.attrs, config.numAttrs};
}

void apply_attribute(const cudaLaunchAttribute& attribute, Launch& launch) {
  switch (attribute.id) {
    case cudaLaunchAttributeCooperative: launch.cooperative = attribute.val.cooperative != 0; break;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
      launch.starts_early = attribute.val.programmaticStreamSerializationAllowed != 0;
      break;
    case cudaLaunchAttributeClusterDimension:
    // These are hints, and change only the speed.
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributePriority:
    case cudaLaunchAttributeMemSyncDomainMap:
    case cudaLaunchAttributeMemSyncDomain:
#if CUDART_VERSION >= 12080
    case cudaLaunchAttributePreferredSharedMemoryCarveout:
#endif
#if CUDART_VERSION >= 13000
    case cudaLaunchAttributeNvlinkUtilCentricScheduling:
#endif
      break;
    case cudaLaunchAttributeProgrammaticEvent:
      Call::refuse("cudaLaunchAttributeProgrammaticEvent",
                   "use cudaLaunchAttributeProgrammaticStreamSerialization");
    default: Call::refuse(fmt::format("launch attribute {}", static_cast<int>(attribute.id)));
  }
}

void check_shape(const KernelOnGpu& kernel, const Launch& launch) {
  const KernelInfo& info = kernel.loaded.info;
  const auto& [grid, block, cluster] = std::tie(launch.grid, launch.block, launch.cluster);
  require(fits(grid, max_grid) && fits(block, max_block) && block.size() <= max_block_threads,
          cudaErrorInvalidConfiguration);
  require(block.size() <= largest_block(kernel) && block == info.required_block.value_or(block));
  require(launch.dynamic_shared_bytes <= kernel.max_dynamic_shared_bytes);
  require(fits(cluster, grid) && cluster.size() <= largest_cluster(kernel) &&
              cluster == required_cluster(kernel).value_or(cluster) && grid.x % cluster.x == 0 &&
              grid.y % cluster.y == 0 && grid.z % cluster.z == 0,
          cudaErrorInvalidClusterSize);
  const unsigned resident =
      resident_multiprocessors * resident_blocks(kernel, block.size(), launch.dynamic_shared_bytes);
  require(!launch.cooperative || grid.size() <= resident, cudaErrorCooperativeLaunchTooLarge);
  if (grid.size() > std::min(max_launch_blocks, max_launch_threads / block.size())) {
    throw Refusal(
        fmt::format("{} is launched with {} blocks of {} threads, and the simulator takes at most "
                    "{} blocks and {} threads; use a smaller grid",
                    info.name, grid.size(), block.size(), max_launch_blocks, max_launch_threads));
  }
}

}  // namespace

KernelCall checked_launch(Call& call, int gpu, const void* function,
                          const cudaLaunchConfig_t& config, void** arguments) {
  const KernelOnGpu& kernel = kernel_on(call, gpu, function);
  const KernelInfo& info = kernel.loaded.info;
  Launch launch{.kernel = kernel.loaded.id,
                .grid = from_cuda(config.gridDim),
                .block = from_cuda(config.blockDim),
                .cluster = cluster_of(kernel, config),
                .dynamic_shared_bytes = config.dynamicSmemBytes,
                .parameters = std::vector<std::byte>(info.parameter_bytes)};
  for (const cudaLaunchAttribute& attribute : attributes_of(config))
    apply_attribute(attribute, launch);
  check_shape(kernel, launch);
  for (const auto& [offset, bytes] : info.parameters) {
    require(arguments != nullptr && *arguments != nullptr);
    std::memcpy(launch.parameters.data() + offset, *arguments++, bytes);
  }
  return {function, gpu, std::move(launch), info.parameters};
}

std::optional<Dim3> required_cluster(const KernelOnGpu& kernel) {
  const auto [x, y, z] = kernel.cluster;
  if (x + y + z == 0) return kernel.loaded.info.required_cluster;
  return Dim3{x, y, z};
}

Dim3 cluster_of(const KernelOnGpu& kernel, const cudaLaunchConfig_t& config) {
  Dim3 cluster = required_cluster(kernel).value_or(Dim3{});
  for (const cudaLaunchAttribute& attribute : attributes_of(config)) {
    if (attribute.id != cudaLaunchAttributeClusterDimension) continue;
    const Dim3 asked = from_cuda(attribute.val.clusterDim);
    if (asked != Dim3{0, 0, 0}) cluster = asked;
  }
  return cluster;
}

unsigned largest_cluster(const KernelOnGpu& kernel) {
  return kernel.allows_large_clusters ? max_cluster_blocks : portable_cluster_blocks;
}

unsigned largest_block(const KernelOnGpu& kernel) {
  const KernelInfo& info = kernel.loaded.info;
  const std::uint64_t declared = info.required_block ? info.required_block->size()
                                                     : info.max_threads.value_or(max_block_threads);
  return static_cast<unsigned>(std::min<std::uint64_t>(declared, max_block_threads));
}

unsigned resident_blocks(const KernelOnGpu& kernel, std::uint64_t threads,
                         std::size_t dynamic_shared_bytes) {
  if (threads == 0 || threads > largest_block(kernel) ||
      dynamic_shared_bytes > kernel.max_dynamic_shared_bytes) {
    return 0;
  }
  const std::uint64_t warps = (threads + warp_threads - 1) / warp_threads;
  const std::size_t shared =
      kernel.loaded.info.static_shared_bytes + dynamic_shared_bytes + reserved_shared_bytes;
  return static_cast<unsigned>(
      std::min<std::uint64_t>({blocks_per_multiprocessor, shared_bytes_per_multiprocessor / shared,
                               threads_per_multiprocessor / warp_threads / warps}));
}

unsigned reported_multiprocessors(const Call& call) {
  return call.process.gpus <= 2 ? resident_multiprocessors : 16;
}

}  // namespace lockstep::sim
