#pragma once

#include "properties/cases/sweep.hpp"

// The cases that only a target with MPI's interface gets.

namespace lockstep {

/// Returns cases of the reductions whose failures are only warnings. A pass that is not `thorough`
/// gets just a few of those that depend on the order of the ranks. `thresholds` are the sizes, in
/// bytes, at which the target is known to change its messages.
std::vector<PlannedCase> lenient_cases(const SupportedCases& supported, bool thorough,
                                       const std::vector<std::size_t>& thresholds);

/// Returns cases for a non-blocking function, each with several calls in flight.
std::vector<PlannedCase> in_flight_cases(const SupportedCases& supported);

}  // namespace lockstep
