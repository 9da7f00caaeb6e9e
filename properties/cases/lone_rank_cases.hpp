#pragma once

#include "properties/cases/sweep.hpp"

namespace lockstep {

/// Returns the cases that a target on GPUs gets in a world of one rank.
std::vector<PlannedCase> lone_rank_cases(const SupportedCases& supported);

}  // namespace lockstep
