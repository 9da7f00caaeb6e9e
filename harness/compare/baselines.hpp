#pragma once

#include "harness/compare/comparison.hpp"
#include "harness/compare/series.hpp"

namespace lockstep {

/// Pairs what a new run has timed with the same in its baselines, and compares the two. Throws
/// UsageError if the sides are not comparable.
Comparison compare(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
                   const ComparisonRules& rules);

}  // namespace lockstep
