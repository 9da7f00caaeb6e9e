#include "simulator/machine/deadlock.hpp"
#include "simulator/warps/warp.hpp"

namespace lockstep::sim {

bool Prodder::prod(const std::vector<Grid*>& grids) {
  const std::uint64_t progress = hardware_.endings + hardware_.memory.signals;
  if (std::exchange(progress_, progress) != progress) {
    has_looked_ = false;
    patience_ = 0;
  }
  bool woke = false;
  const auto for_each_warp = [&](auto visit) {
    for (const Grid* const grid : grids) grid->for_each_warp(visit);
  };
  if (!std::exchange(has_looked_, true)) {
    for_each_warp([&](Warp& warp) {
      woke |= warp.lanes_in(Wait::memory) != 0;
      warp.wake();
    });
  }
  if (!woke) for_each_warp([&](Warp& warp) { woke |= warp.stop_waiting_for_parked_lanes(); });
  return woke || wake_some_for_long(grids);
}

/// A loop that counts its rounds may give up and do something else. To see whether it does, one
/// block for each loop on each GPU spins for longer and longer.
bool Prodder::wake_some_for_long(const std::vector<Grid*>& grids) {
  constexpr std::uint32_t most_patience = 1 << 18;
  constexpr std::uint64_t most_work = 1 << 23;
  if (patience_ == 0) work_limit_ = hardware_.work + most_work;
  if (patience_ >= most_patience || hardware_.work > work_limit_) return false;
  patience_ = std::max(4U, 2 * patience_);
  bool woke = false;
  for (const Grid* const grid : grids) {
    std::map<std::uint32_t, const Block*> chosen;
    grid->for_each_warp([&](Warp& warp) {
      const bool is_chosen = std::ranges::any_of(warp.groups, [&](const Group& group) {
        return group.wait == Wait::memory &&
               chosen.emplace(group.pc, &warp.block).first->second == &warp.block;
      });
      if (!is_chosen) return;
      warp.spin->patience = patience_;
      warp.wake();
      woke = true;
    });
  }
  return woke;
}

}  // namespace lockstep::sim
