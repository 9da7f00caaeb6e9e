#pragma once

#include "properties/cases/sweep.hpp"

// The whole sweep would take hours on a slow target, so a check with no limit runs a sample of it.
// The sample is cut by counted work, so that it is the same on every machine.
namespace lockstep {

/// Estimates the seconds that a case takes on a slow target, with all ranks on two cores.
double slow_work_of(const Case& tried, bool on_fresh_workers = false);

/// Returns the cases of one world that fit in `max_work`, in their order. Each stage gets a share,
/// and each but the long runs gets at least one case.
std::vector<PlannedCase> sample_of(std::vector<PlannedCase> planned, double max_work,
                                   std::uint64_t seed);

}  // namespace lockstep
