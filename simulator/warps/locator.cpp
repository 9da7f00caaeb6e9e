#include "simulator/warps/locator.hpp"

namespace lockstep::sim {

Resolved Locator::resolve_shared(Address address) const {
  const Address field = (address & UINT32_MAX) >> shared_offset_bits;
  const auto& blocks = warp_.block.cluster.blocks;
  if (field > blocks.size()) return "a shared address that no block of its cluster has";
  Block& block = field == 0 ? warp_.block : *blocks[field - 1];
  if (block.living_warps == 0) {
    return fmt::format("the shared memory of block {} of its cluster, which has exited", field - 1);
  }
  const Address origin = address >> shared_offset_bits << shared_offset_bits;
  return reach_into(block.shared_memory(), origin, address, bytes_);
}

Resolved Locator::resolve_own(Address address, Space space) {
  const bool is_local = space == Space::local;
  if (!is_local && verb_ != "reads") return "the kernel's parameters, which are constant";
  const std::vector<std::byte>& parameters = warp_.grid.setting.launch.parameters;
  const std::size_t size = is_local ? warp_.program.info.local_bytes : parameters.size();
  own_ = is_local ? warp_.local_memory.data() : const_cast<std::byte*>(parameters.data());
  own_stride_ = is_local ? size : 0;
  const Address window = window_of(space);
  if (address - window + bytes_ <= size) return Reach{nullptr, window, window + size, window};
  return fmt::format("byte {} of {}, which has {} bytes", static_cast<std::int32_t>(address),
                     is_local ? "the thread's local memory" : "the kernel's parameter list", size);
}

void Locator::resolve(Address address, unsigned lane) {
  const Grid::Setting& setting = warp_.grid.setting;
  const auto is_in = [&](Space space) {
    return space_ != Space::global && is_in_window(address, space);
  };
  const Resolved resolved = is_in(Space::shared)  ? resolve_shared(address)
                            : is_in(Space::local) ? resolve_own(address, Space::local)
                            : is_in(Space::parameter)
                                ? resolve_own(address, Space::parameter)
                                : setting.addresses.resolve(setting.gpu, address, bytes_);
  if (const auto* const place = std::get_if<std::string>(&resolved)) {
    warp_.fail(Incident::Kind::stray_access, lane, pc_,
               fmt::format("{} {} byte{} at {}", verb_, bytes_, bytes_ == 1 ? "" : "s", *place));
  }
  reach_ = std::get<Reach>(resolved);
  span_ = reach_.high - reach_.low - bytes_ + 1;
}

void Locator::fail_misaligned(Address address, unsigned lane) const {
  const std::size_t offset = address - reach_.origin;
  warp_.fail(Incident::Kind::misaligned_access, lane, pc_,
             fmt::format(
                 "{0} {1} bytes at {2}, whose address is {3} past a multiple of {1}", verb_, bytes_,
                 reach_.allocation ? reach_.allocation->describe(offset)
                                   : fmt::format("byte {} of the thread's own memory", offset),
                 address % bytes_));
}

}  // namespace lockstep::sim
