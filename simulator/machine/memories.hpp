#pragma once

#include "simulator/machine/machine.hpp"
#include "simulator/memory/address_space.hpp"

namespace lockstep::sim {

/// Who owns which memory, and where each host sees it.
///
/// Hosts ask in an order that timing decides, so nothing that one host gets depends on the others.
class Memories {
 public:
  Memories(int hosts, const Footprint& footprint);

  /// Sets what fresh memory will hold.
  void reseed(std::uint64_t seed);
  AddressSpace& of(HostId host) { return hosts_.at(static_cast<std::size_t>(host)).addresses; }

  /// Returns 0 if the GPU has too little left. Without a name, it is called a buffer.
  Address allocate(HostId host, int gpu, std::size_t bytes, std::string_view name = {});
  /// The same, for memory that holds these bytes and then zeros. Throws Refusal if there is no
  /// room.
  Address allocate_with(HostId host, int gpu, std::size_t bytes, std::string_view name,
                        std::span<const std::byte> start);
  void map_host_memory(HostId host, Address address, std::span<std::byte> data);
  void unmap(HostId host, Address address);
  std::optional<Mapping> mapping_at(HostId host, Address address);
  void confine(HostId host, Address address, std::size_t bytes, const std::string& name);
  /// Returns the allocation that holds the whole range, and the range's offset in it.
  std::optional<std::pair<Allocation*, std::size_t>> find(HostId host, Address address,
                                                          std::size_t bytes);

  /// Warps point into pages, so these two may be called only when no kernel is running.
  void discard_freed();
  void forget_histories();

 private:
  struct Host {
    AddressSpace addresses;
    std::uint64_t allocations = 0;  ///< Since the last seed.
  };

  const Footprint& footprint_;
  std::vector<Host> hosts_;
  std::uint64_t seed_ = 0;
  std::array<std::size_t, max_gpus> bytes_in_use_{};
  std::set<std::shared_ptr<Allocation>> living_;
  std::vector<std::shared_ptr<Allocation>> freed_;
};

}  // namespace lockstep::sim
