#pragma once

#include <bit>
#include <functional>

#include "simulator/memory/model.hpp"
#include "simulator/scheduler/scheduler.hpp"

namespace lockstep::sim {

/// What all the warps of a machine share.
struct Hardware {
  Scheduler scheduler;
  MemoryModel memory{scheduler.random()};
  Footprint footprint;
  std::function<void(std::string_view)> print;

  /// How much of each GPU its resident blocks take up, in `Grid::multiprocessor` units.
  std::array<std::uint64_t, max_gpus> occupied{};
  /// Is set when a stream's work may be able to start or finish.
  bool streams_can_advance = false;

  std::uint64_t work = 0;  ///< See `Report::work`.
  std::uint64_t work_at_restart = 0;
  std::uint64_t thread_instructions = 0;
  std::uint64_t endings = 0;  ///< Warps that have exited, and steps that streams have taken.
};

/// Where the other state spaces appear among generic addresses. Each window is 4 GiB.
constexpr Address window_of(Space space) {
  if (space == Space::generic || space == Space::global) return 0;
  return (Address{0x3ff0} + static_cast<Address>(space)) << 32;
}
constexpr Address first_window = Address{0x3ff0} << 32;
constexpr bool is_in_window(Address address, Space space) {
  return address >> 32 == window_of(space) >> 32;
}

/// Above these bits, a shared address has 0 for its own block, or else a block's rank plus 1.
constexpr int shared_offset_bits = 24;

template <class Visit>
void for_each_lane(Lanes lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

inline unsigned first_lane(Lanes lanes) { return static_cast<unsigned>(std::countr_zero(lanes)); }

}  // namespace lockstep::sim
