#pragma once

#include "properties/cases/case.hpp"

// Keeps cases within a target's `CallLimits`. A case is moved onto the limits rather than skipped,
// so that a target with limits is checked as thoroughly as any other.
namespace lockstep {

/// Returns the number of which the call's count must be a multiple.
std::size_t count_step(const Call& call, const CallLimits& limits);

/// Returns the least count that the limits allow for this call, from its own count up. If that is
/// more than the target takes and the call's own count is not, it rounds down instead.
std::size_t fitted_count(const Call& call, const Capabilities& capabilities);

/// Rounds each call's count, and moves its buffers to aligned addresses. For a target that takes a
/// single buffer, it also puts the calls in place.
void fit_to_limits(Case& tried, const Capabilities& capabilities);

/// Whether the case keeps to the limits. Fitting cannot make a training run do so.
bool is_within_limits(const Case& tried, const Capabilities& capabilities);

}  // namespace lockstep
