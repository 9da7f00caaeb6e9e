#pragma once

#include "properties/cases/sweep.hpp"

namespace lockstep {

/// Returns the cases for a target that can work directly on buffers that all ranks share.
std::vector<PlannedCase> registered_cases(const SupportedCases& supported);

}  // namespace lockstep
