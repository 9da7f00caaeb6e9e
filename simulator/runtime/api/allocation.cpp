// Getting memory, giving it back, and asking what a pointer is.

#include <algorithm>

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/regions.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

using RegionKind = Region::Kind;

Region region_starting_at(const Call& call, const void* start,
                          std::initializer_list<RegionKind> kinds,
                          cudaError_t otherwise = cudaErrorInvalidValue) {
  const auto found = call.process.regions.find(address_of(start));
  require(found != call.process.regions.end() && std::ranges::count(kinds, found->second.kind) > 0,
          otherwise);
  return found->second;
}

void* allocate_on_host(Call& call, RegionKind kind, std::size_t bytes, unsigned flags) {
  check_safe(call);
  if (bytes == 0) return nullptr;
  const Address start = bytes <= max_host_bytes ? call.process.pinned_pages->allocate(bytes) : 0;
  require(start != 0, cudaErrorMemoryAllocation);
  add_host_region(call, {kind, start, bytes, call.thread.gpu, flags});
  return pointer_to(start);
}

/// Freeing waits for the GPU that owns the memory, and for all of them if the host owns it.
void wait_and_release(Call& call, const Region& region) {
  check_safe(call);
  wait_for(call,
           unfinished_work(call, region.is_on_host() ? std::nullopt : std::optional(region.gpu)));
  release(call, region);
}

/// Each GPU has one pool, which keeps nothing.
cudaMemPool_t pool_of(const Call& call, int gpu) {
  return reinterpret_cast<cudaMemPool_t>(&call.device(gpu));
}

int gpu_of(const Call& call, cudaMemPool_t pool) {
  for (int gpu = 0; gpu < call.process.gpus; ++gpu) {
    if (pool == pool_of(call, gpu)) return gpu;
  }
  throw CudaError{cudaErrorInvalidValue};
}

void* allocate_in_order(Call& call, Stream& stream, int gpu, std::size_t bytes) {
  check_usable(call, stream);
  const Address start = allocate_on_gpu(call, RegionKind::pooled, gpu, bytes);
  if (stream.capture) stream.capture->allocated.push_back(start);
  return pointer_to(start);
}

Region pinned_region_at(Call& call, const void* pointer) {
  const std::optional<Region> region = region_at(call, address_of(pointer));
  require(region && region->is_on_host());
  return *region;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** start, std::size_t bytes) {
  return on_machine([&](Call& call) {
    out(start) = nullptr;
    check_safe(call);
    *start = pointer_to(allocate_on_gpu(call, RegionKind::device, call.thread.gpu, bytes));
  });
}

cudaError_t cudaMallocPitch(void** start, std::size_t* pitch, std::size_t width,
                            std::size_t height) {
  const cudaError_t error = on_host([&](Call& /*call*/) {
    constexpr std::size_t alignment = 512;
    require(width <= gpu_memory_bytes / std::max<std::size_t>(height, 1),
            cudaErrorMemoryAllocation);
    out(pitch) = (width + alignment - 1) / alignment * alignment;
  });
  return error != cudaSuccess ? error : cudaMalloc(start, *pitch * height);
}

cudaError_t cudaMallocManaged(void** start, std::size_t bytes, unsigned flags) {
  return on_machine([&](Call& call) {
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
    out(start) = allocate_on_host(call, RegionKind::managed, bytes, 0);
  });
}

cudaError_t cudaFree(void* start) {
  return on_machine([&](Call& call) {
    if (start == nullptr) return;
    const Region region = region_starting_at(
        call, start, {RegionKind::device, RegionKind::pooled, RegionKind::managed});
    if (region.kind != RegionKind::pooled) return wait_and_release(call, region);
    // CUDA takes the caller's word that a pool's memory is idle.
    check_safe(call);
    release(call, region);
  });
}

cudaError_t cudaMallocAsync(void** start, std::size_t bytes, cudaStream_t handle) {
  return on_machine([&](Call& call) {
    Stream& stream = stream_of(call, handle);
    out(start) = allocate_in_order(call, stream, stream.gpu, bytes);
  });
}

cudaError_t cudaMallocFromPoolAsync(void** start, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t handle) {
  return on_machine([&](Call& call) {
    out(start) = allocate_in_order(call, stream_of(call, handle), gpu_of(call, pool), bytes);
  });
}

cudaError_t cudaFreeAsync(void* start, cudaStream_t handle) {
  return on_machine([&](Call& call) {
    if (start == nullptr) return;
    const Region region = region_starting_at(call, start, {RegionKind::device, RegionKind::pooled});
    Stream& stream = stream_of(call, handle);
    check_usable(call, stream);
    if (!stream.capture) return release(call, region, {enqueue(call, stream, Marker{})});
    if (std::erase(stream.capture->allocated, region.start) == 0) {
      require(region.kind == RegionKind::pooled);
      Call::refuse("a capture that frees memory from outside itself", "free it after the graph");
    }
    call.process.graph_memory.push_back(std::make_shared<const Address>(region.start));
    stream.capture->graph->memory.push_back(call.process.graph_memory.back());
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int gpu) {
  return on_host([&](Call& call) { out(pool) = pool_of(call, gpu); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int gpu) {
  return cudaDeviceGetDefaultMemPool(pool, gpu);
}

// A pool's attributes only say when it may use memory again, which ours never do.
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*which*/, void* value) {
  return on_host([&](Call& call) { require(gpu_of(call, pool) >= 0 && value != nullptr); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t /*bytes*/) {
  return on_host([&](Call& call) { gpu_of(call, pool); });
}

cudaError_t cudaHostAlloc(void** start, std::size_t bytes, unsigned flags) {
  return on_machine([&](Call& call) {
    require(flags <= (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined));
    out(start) = allocate_on_host(call, RegionKind::pinned, bytes, flags);
  });
}

cudaError_t cudaMallocHost(void** start, std::size_t bytes) {
  return cudaHostAlloc(start, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void* start) {
  return on_machine([&](Call& call) {
    if (start != nullptr)
      wait_and_release(call, region_starting_at(call, start, {RegionKind::pinned}));
  });
}

cudaError_t cudaHostRegister(void* pointer, std::size_t bytes, unsigned flags) {
  return on_machine([&](Call& call) {
    const Address start = address_of(pointer);
    require(start != 0 && bytes > 0 && bytes <= max_host_bytes && !is_device_address(start));
    require((flags & (cudaHostRegisterIoMemory | cudaHostRegisterReadOnly)) == 0,
            cudaErrorNotSupported);
    check_safe(call);
    const auto next = call.process.regions.lower_bound(start);
    require(!region_at(call, start) &&
                (next == call.process.regions.end() || next->first >= start + bytes),
            cudaErrorHostMemoryAlreadyRegistered);
    require(call.process.pinned_pages->pin(start, bytes));
    add_host_region(call, {RegionKind::registered, start, bytes, call.thread.gpu, flags});
  });
}

cudaError_t cudaHostUnregister(void* start) {
  return on_machine([&](Call& call) {
    wait_and_release(call, region_starting_at(call, start, {RegionKind::registered},
                                              cudaErrorHostMemoryNotRegistered));
  });
}

cudaError_t cudaHostGetDevicePointer(void** on_gpu, void* pointer, unsigned flags) {
  return on_machine([&](Call& call) {
    require(flags == 0);
    pinned_region_at(call, pointer);
    out(on_gpu) = pointer;
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return on_machine([&](Call& call) { out(flags) = pinned_region_at(call, pointer).flags; });
}

cudaError_t cudaMemGetInfo(std::size_t* available, std::size_t* total) {
  return on_machine([&](Call& call) {
    out(available) = out(total) = gpu_memory_bytes;
    for (const auto& [start, region] : call.process.regions) {
      if (region.gpu == call.thread.gpu && region.kind <= RegionKind::pooled)
        *available -= region.bytes;
    }
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return on_machine([&](Call& call) {
    void* same = const_cast<void*>(pointer);
    const std::optional<Region> region = region_at(call, address_of(pointer));
    if (!region) {
      out(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
    } else if (region->is_on_host()) {
      const bool is_managed = region->kind == RegionKind::managed;
      out(attributes) = {is_managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost, region->gpu, same,
                         same};
    } else {
      out(attributes) = {cudaMemoryTypeDevice, region->gpu, same, nullptr};
    }
  });
}

// Managed memory never moves, so hints about it have only to be valid.
#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void* start, std::size_t /*bytes*/, cudaMemLocation /*to*/,
                                 unsigned /*flags*/, cudaStream_t /*stream*/) {
#else
cudaError_t cudaMemPrefetchAsync(const void* start, std::size_t /*bytes*/, int /*to*/,
                                 cudaStream_t /*stream*/) {
#endif
  return on_machine(
      [&](Call& call) { require(pinned_region_at(call, start).kind == RegionKind::managed); });
}

}  // extern "C"
}  // namespace lockstep::sim
