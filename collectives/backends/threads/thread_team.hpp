#pragma once

#include <functional>

#include "collectives/core/communicator.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// Runs `body` as each of `world` ranks, on threads of this process, and rethrows the first
/// rank's exception. It has no watchdog, so it is for code that is trusted to return.
void run_on_threads(const Algorithm& algorithm, int world,
                    const std::function<void(Communicator&)>& body);

}  // namespace lockstep
