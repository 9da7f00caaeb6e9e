#include "simulator/runtime/regions.hpp"

#include "simulator/machine/machine.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {

bool is_device_address(Address address) {
  return address >= Machine::first_device_address && address < Machine::last_device_address;
}

std::optional<Region> region_at(Call& call, Address address) {
  std::map<Address, Region>& regions = call.process.regions;
  if (auto next = regions.upper_bound(address); next != regions.begin()) {
    const Region& region = std::prev(next)->second;
    if (address - region.start < region.bytes) return region;
  }
  if (!is_device_address(address)) return {};
  // A kernel may have handed out the address of a variable.
  const Range range = call.block(Locate{address});
  if (range.start == 0) return {};
  return Region{Region::Kind::variable, range.start, range.bytes, range.gpu};
}

bool is_pageable(Call& call, Address address) {
  return !is_device_address(address) && !region_at(call, address);
}

Address allocate_on_gpu(Call& call, Region::Kind kind, int gpu, std::size_t bytes) {
  if (bytes == 0) return 0;
  require(bytes <= gpu_memory_bytes, cudaErrorMemoryAllocation);
  Address start = call.ask(Allocate{gpu, bytes}).start;
  if (start == 0) {
    // What was freed is given back only when this rank next blocks.
    call.block(Wait{call.name});
    start = call.ask(Allocate{gpu, bytes}).start;
  }
  require(start != 0, cudaErrorMemoryAllocation);
  call.process.regions[start] = {kind, start, bytes, gpu};
  return start;
}

void add_host_region(Call& call, const Region& region) {
  call.process.regions[region.start] = region;
  call.tell(MapPinned{region.start, region.bytes});
}

void release(Call& call, const Region& region, std::vector<Ticket> after) {
  // Another thread may have released it while this one waited.
  require(call.process.regions.erase(region.start) == 1);
  call.process.opened.erase(region.start);
  call.tell(Unmap{region.start, std::move(after)});
  if (region.kind == Region::Kind::registered) {
    call.process.pinned_pages->unpin(region.start, region.bytes);
  } else if (region.is_on_host()) {
    call.process.pinned_pages->free(region.start, region.bytes);
  }
}

void release_graph_memory(Call& call) {
  std::erase_if(call.process.graph_memory, [&](const std::shared_ptr<const Address>& start) {
    if (start.use_count() > 1) return false;
    if (call.process.regions.erase(*start) == 1)
      call.tell(Unmap{*start, unfinished_work(call, {})});
    return true;
  });
}

}  // namespace lockstep::sim
