#pragma once

#include "harness/results/results.hpp"

namespace lockstep {

/// Writes JUnit XML, with a suite for each target and a test case for each property that applied to
/// it.
std::string format_junit(const std::vector<TargetResult>& results, bool strict);

}  // namespace lockstep
