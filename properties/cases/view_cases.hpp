#pragma once

#include "properties/cases/sweep.hpp"

namespace lockstep {

/// Returns the cases for a target that may take strided views, or several buckets at once.
std::vector<PlannedCase> view_cases(const SupportedCases& supported);

}  // namespace lockstep
