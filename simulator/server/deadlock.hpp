#pragma once

#include <span>

#include "simulator/server/rank.hpp"

namespace lockstep::sim {

/// Adds where each rank's host waits to what the machine says of its GPUs, if they have any work.
/// `waited` is how long the ranks were given to act, if any of them could.
Incident deadlock_of(std::span<const Rank> ranks, std::optional<Incident> on_gpus,
                     std::chrono::seconds waited);

}  // namespace lockstep::sim
