#pragma once

#include <functional>

#include "collectives/core/communicator.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// Runs `body` once for each of `world` ranks, on threads of this process. If any ranks throw, it
/// rethrows the exception of the lowest. It has no watchdog, so use it only for code that is
/// trusted to return.
void run_on_threads(const Algorithm& algorithm, int world,
                    const std::function<void(Communicator&)>& body);

}  // namespace lockstep
