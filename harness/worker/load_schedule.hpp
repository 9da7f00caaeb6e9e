#pragma once

#include "collectives/backends/plugin/schedule_source.hpp"
#include "collectives/kernels/kernel.hpp"
#include "harness/targets/target.hpp"

// Both are empty for a plug-in of another kind, unless the target was named as one of this kind.
namespace lockstep {

std::optional<ScheduleSource> load_schedule(const Target& target);
std::optional<Kernel> load_kernel(const Target& target);

}  // namespace lockstep
