#pragma once

#include "properties/cases/sweep.hpp"

namespace lockstep {

/// Returns the cases that `Scope::graphs` adds to the sweep.
std::vector<PlannedCase> graph_cases(const SupportedCases& supported);

}  // namespace lockstep
