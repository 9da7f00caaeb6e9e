#pragma once

#include "collectives/backends/plugin/schedule_source.hpp"
#include "collectives/kernels/kernel.hpp"
#include "harness/targets/target.hpp"

// Both functions return nothing for a plug-in that holds another kind of target. If the target's
// suffix demands this kind, they throw UsageError instead.
namespace lockstep {

std::optional<ScheduleSource> load_schedule(const Target& target);
std::optional<Kernel> load_kernel(const Target& target);

}  // namespace lockstep
