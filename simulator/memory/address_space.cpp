#include "simulator/memory/address_space.hpp"

#include <boost/align/align_up.hpp>

namespace lockstep::sim {
namespace {

/// No other buffer lies this near to one, so a stray access can be put down to it.
constexpr std::size_t margin = 256 << 10;

bool is_within(std::pair<Address, Address> range, Address address) {
  return address >= range.first && address < range.second;
}

}  // namespace

Resolved reach_into(Allocation& allocation, Address origin, Address address, std::size_t bytes) {
  const bool is_before = address < origin;
  const Region& region = allocation.region_near(is_before ? 0 : address - origin);
  const Reach reach{&allocation, origin + region.start, origin + region.start + region.bytes,
                    origin};
  if (address >= reach.low && address <= reach.high && bytes <= reach.high - address) return reach;
  return fmt::format("byte {} of {}, which has {} bytes",
                     static_cast<std::ptrdiff_t>(address - reach.low), region.name, region.bytes);
}

Address AddressSpace::add(Window window) {
  const Address start = next_ + margin;
  const Address end =
      boost::alignment::align_up(start + 2 * window.allocation->extent().bytes + margin, margin);
  if (end > own_.second) return 0;
  next_ = end;
  windows_[start] = std::move(window);
  return start;
}

void AddressSpace::add_at(Address address, std::shared_ptr<Allocation> allocation) {
  windows_[address] = {std::move(allocation)};
}

std::optional<AddressSpace::Window> AddressSpace::close(Address address) {
  const auto found = windows_.find(address);
  if (found == windows_.end() || found->second.is_closed) return std::nullopt;
  Window window = found->second;
  found->second.is_closed = true;
  // A host may use its own addresses again.
  if (window.allocation->gpu < 0) windows_.erase(found);
  return window;
}

const AddressSpace::Windows::value_type* AddressSpace::find(Address address) const {
  const auto after = windows_.upper_bound(address);
  if (after == windows_.begin()) return nullptr;
  const auto& found = *std::prev(after);
  const Allocation& allocation = *found.second.allocation;
  const bool holds = address - found.first < std::max<std::size_t>(allocation.extent().bytes, 1);
  return holds && !found.second.is_closed && !allocation.is_freed ? &found : nullptr;
}

void AddressSpace::allow_peer_access(int from_gpu, int to_gpu, bool allowed) {
  if (allowed) peers_.emplace(from_gpu, to_gpu);
  if (!allowed) peers_.erase({from_gpu, to_gpu});
}

Resolved AddressSpace::resolve(std::optional<int> gpu, Address address, std::size_t bytes) const {
  const bool is_device_address = is_within(own_, address);
  const auto after = windows_.upper_bound(is_device_address ? address + margin : address);
  if (after == windows_.begin()) return describe_unmapped(address);
  const auto& [start, window] = *std::prev(after);
  Allocation& allocation = *window.allocation;
  const Region& extent = allocation.extent();
  if (address >= start + (is_device_address ? 2 * extent.bytes + margin : extent.bytes + 64)) {
    return describe_unmapped(address);
  }
  const auto place = [&,
                      offset = static_cast<std::ptrdiff_t>(address - start)](std::string_view why) {
    return fmt::format("byte {} of {}, {}", offset, extent.name, why);
  };
  if (allocation.is_freed) return place("which has been freed");
  if (window.is_closed) return place("whose IPC handle has been closed");
  if (gpu && allocation.gpu >= 0 && allocation.gpu != gpu && !window.is_imported &&
      !peers_.contains({*gpu, allocation.gpu})) {
    return place("on a GPU to which peer access was not enabled");
  }
  return reach_into(allocation, start - extent.start, address, bytes);
}

std::string AddressSpace::describe_unmapped(Address address) const {
  if (address < margin) return fmt::format("address {}, as from a null pointer", address);
  if (is_within(all_, address) && !is_within(own_, address)) {
    return "an address of another rank's process, which must be opened through an IPC handle";
  }
  return "an address that is neither device memory nor pinned memory";
}

}  // namespace lockstep::sim
