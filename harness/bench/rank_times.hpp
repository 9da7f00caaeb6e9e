#pragma once

#include "harness/control/timing.hpp"
#include "harness/results/over_ranks.hpp"

namespace lockstep {

/// Makes one time of the ranks' times, for each batch and each call.
Timing combine(const std::vector<Timing>& by_rank, OverRanks over_ranks);

/// Returns the mean of the batches in which no rank was preempted, or the quickest batch if there
/// is no such one. A median would hide a target that stalls now and then.
double undisturbed_time(const Timing& timing);

}  // namespace lockstep
