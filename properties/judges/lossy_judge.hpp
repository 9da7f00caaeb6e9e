#pragma once

#include "properties/judges/diagnosis.hpp"

// The warnings that only a compressed call can get.
namespace lockstep {

/// Returns the cause of a compressed result that is outside its bound. It is `Cause::wrong_value`,
/// unless the call's inputs were beyond the magnitudes that every codec must handle.
Diagnosis judge_magnitude(const Call& call, int world, double got, double ideal);

/// Adds up all ranks' errors in each compressed call, and warns if those of one are biased.
void judge_errors(const Case& tried, const Outcome& outcome, Verdict& verdict);

}  // namespace lockstep
