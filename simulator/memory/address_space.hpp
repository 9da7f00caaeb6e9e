#pragma once

#include <map>
#include <set>
#include <variant>

#include "simulator/memory/allocation.hpp"

namespace lockstep::sim {

/// A range of addresses that may be touched, and the memory behind it.
struct Reach {
  Allocation* allocation = nullptr;
  Address low = 0;
  Address high = 0;
  Address origin = 0;  ///< The address of the allocation's offset 0.
};

/// Either where an access leads, or the words that finish "... reads 4 bytes at " for a stray one.
using Resolved = std::variant<Reach, std::string>;

Resolved reach_into(Allocation& allocation, Address origin, Address address, std::size_t bytes);

/// The addresses of one host, which its kernels and copies use too.
class AddressSpace {
 public:
  struct Window {
    std::shared_ptr<Allocation> allocation;
    bool is_imported = false;
    bool is_closed = false;  ///< It is kept so that a stale pointer can be named as one.
  };
  using Windows = std::map<Address, Window>;

  /// Device memory will be mapped within this range, and other hosts' within the rest of `all`.
  AddressSpace(std::pair<Address, Address> own, std::pair<Address, Address> all)
      : own_(own), all_(all), next_(own.first) {}

  /// Returns 0 if the addresses have run out.
  Address add(Window window);
  void add_at(Address address, std::shared_ptr<Allocation> allocation);
  /// Returns what was open there, if anything.
  std::optional<Window> close(Address address);
  /// Returns the open window that holds the address, and its start.
  const Windows::value_type* find(Address address) const;
  void allow_peer_access(int from_gpu, int to_gpu, bool allowed);

  /// `gpu` is the one whose kernel asks. A copy has none, and can reach every GPU.
  Resolved resolve(std::optional<int> gpu, Address address, std::size_t bytes) const;

 private:
  std::string describe_unmapped(Address address) const;

  std::pair<Address, Address> own_;
  std::pair<Address, Address> all_;
  Address next_;
  Windows windows_;
  std::set<std::pair<int, int>> peers_;
};

}  // namespace lockstep::sim
