#pragma once

#include "collectives/schedule_source.hpp"
#include "harness/target.hpp"

namespace lockstep {

/// Empty for a plug-in that is a black box. Throws UsageError if it cannot be loaded.
std::optional<ScheduleSource> load_schedule(const Target& target);

}  // namespace lockstep
