#pragma once

#include "properties/trials.hpp"

namespace lockstep {

/// Looks for the target's thresholds in the present pass, adds them to the coverage, and runs cases
/// at and around each. It gives up as soon as `must_stop` says so. Returns the thresholds in bytes.
std::vector<std::size_t> check_thresholds(Trials& trials, const SupportedCases& supported,
                                          const CheckPass& pass, Coverage& coverage,
                                          const std::function<bool()>& must_stop);

}  // namespace lockstep
