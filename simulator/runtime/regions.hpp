#pragma once

#include "simulator/runtime/call.hpp"

// The memory that a process has from the runtime.
namespace lockstep::sim {

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

bool is_device_address(Address address);
/// Returns the region that holds this address.
std::optional<Region> region_at(Call& call, Address address);
/// Whether it is the host's own memory, which no GPU can reach.
bool is_pageable(Call& call, Address address);

Address allocate_on_gpu(Call& call, Region::Kind kind, int gpu, std::size_t bytes);
void add_host_region(Call& call, const Region& region);
/// The machine unmaps the region once `after` has finished. Host memory must be idle already.
void release(Call& call, const Region& region, std::vector<Ticket> after = {});
/// Releases the memory of graphs that have gone, once their launches have finished.
void release_graph_memory(Call& call);

}  // namespace lockstep::sim
