#include "simulator/machine/memories.hpp"

#include "simulator/warps/hardware.hpp"

namespace lockstep::sim {
namespace {

Allocation::Regions one_region(const Region& region) {
  return std::make_shared<std::vector<Region>>(1, region);
}

}  // namespace

Memories::Memories(int hosts, const Footprint& footprint) : footprint_(footprint) {
  static_assert(first_window < Machine::last_device_address);
  const std::pair all(Machine::first_device_address, first_window);
  const Address share = (all.second - all.first) / static_cast<Address>(hosts) >> 32 << 32;
  for (Address start = all.first; std::ssize(hosts_) < hosts; start += share) {
    hosts_.push_back({AddressSpace({start, start + share}, all)});
  }
}

void Memories::reseed(std::uint64_t seed) {
  seed_ = seed;
  for (Host& host : hosts_) host.allocations = 0;
}

Address Memories::allocate(HostId host, int gpu, std::size_t bytes, std::string_view name) {
  std::size_t& in_use = bytes_in_use_.at(static_cast<std::size_t>(gpu));
  if (bytes > gpu_memory_bytes - in_use) return 0;
  Host& owner = hosts_.at(static_cast<std::size_t>(host));
  const std::uint64_t rubbish_seed = Random::mix(Random::mix(seed_) + (++owner.allocations << 8) +
                                                 static_cast<std::uint64_t>(host));
  const std::string title = name.empty() ? fmt::format("rank {}'s {}-byte buffer", gpu, bytes)
                                         : fmt::format("{} of rank {}", name, gpu);
  const auto allocation =
      std::make_shared<Allocation>(gpu, one_region({title, 0, bytes}), rubbish_seed, footprint_);
  const Address address = owner.addresses.add({allocation});
  if (address == 0) return 0;
  in_use += bytes;
  living_.insert(allocation);
  return address;
}

Address Memories::allocate_with(HostId host, int gpu, std::size_t bytes, std::string_view name,
                                std::span<const std::byte> start) {
  // Variables are made when they are first needed, which must not change what later buffers hold.
  Host& owner = hosts_.at(static_cast<std::size_t>(host));
  const std::uint64_t allocations = owner.allocations;
  const Address address = allocate(host, gpu, bytes, name);
  owner.allocations = allocations;
  if (address == 0) throw Refusal(fmt::format("rank {} has no memory left for {}", gpu, name));
  Allocation& allocation = *of(host).find(address)->second.allocation;
  for (std::size_t at = 0; at < bytes; at += page_bytes)
    allocation.bare_page_at(at).filled_with = std::byte{};
  allocation.poke(0, start);
  return address;
}

void Memories::map_host_memory(HostId host, Address address, std::span<std::byte> data) {
  // Its offsets start where its address does within a page, so that cells are aligned.
  const Region region{fmt::format("{} bytes of pinned memory", data.size()), address % page_bytes,
                      data.size()};
  const auto allocation = std::make_shared<Allocation>(one_region(region), data.data(), footprint_);
  of(host).add_at(address, allocation);
  living_.insert(allocation);
}

void Memories::unmap(HostId host, Address address) {
  const std::optional<AddressSpace::Window> window = of(host).close(address);
  if (!window || window->is_imported) return;
  Allocation& allocation = *window->allocation;
  allocation.is_freed = true;
  if (allocation.gpu >= 0)
    bytes_in_use_.at(static_cast<std::size_t>(allocation.gpu)) -= allocation.extent().bytes;
  living_.erase(window->allocation);
  freed_.push_back(window->allocation);
}

std::optional<Mapping> Memories::mapping_at(HostId host, Address address) {
  const auto* const found = of(host).find(address);
  if (!found) return std::nullopt;
  const std::shared_ptr<Allocation>& allocation = found->second.allocation;
  return Mapping{found->first, allocation->extent().bytes, allocation->gpu, allocation};
}

std::optional<std::pair<Allocation*, std::size_t>> Memories::find(HostId host, Address address,
                                                                  std::size_t bytes) {
  const std::optional<Mapping> mapping = mapping_at(host, address);
  if (!mapping || bytes > mapping->start + mapping->bytes - address) return std::nullopt;
  return {
      {mapping->allocation.get(), address - mapping->start + mapping->allocation->extent().start}};
}

void Memories::confine(HostId host, Address address, std::size_t bytes, const std::string& name) {
  const auto place = find(host, address, name.empty() ? 0 : bytes);
  if (!place) return;
  const auto [allocation, offset] = *place;
  const int rank = allocation->gpu < 0 ? host : allocation->gpu;
  allocation->confine(
      {name.empty() ? name : fmt::format("{} of rank {}", name, rank), offset, bytes});
}

void Memories::discard_freed() {
  for (const auto& allocation : std::exchange(freed_, {})) allocation->discard();
}

void Memories::forget_histories() {
  for (const auto& allocation : living_) allocation->forget_histories();
}

}  // namespace lockstep::sim
