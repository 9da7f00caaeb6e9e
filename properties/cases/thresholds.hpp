#pragma once

#include <functional>

#include "collectives/core/pattern.hpp"
#include "properties/cases/sweep.hpp"

// A threshold is the first count at which a target follows another pattern of messages. Faults
// gather there, and the sweep's fixed counts seldom hit one.

namespace lockstep {

/// Runs one call of this count. Returns nothing if it failed, or if there is no work left for it.
using PatternAt = std::function<std::optional<Pattern>(std::size_t count)>;

struct ThresholdSearch {
  std::size_t unit = 1;  ///< Every count must be a multiple of this.
  /// Only counts that leave the same remainder by this are compared, since a remainder may need
  /// messages of its own. It is a multiple of `unit`.
  std::size_t step = 1;
  std::size_t min_count = 0;
  std::size_t max_count = 0;
  std::vector<std::size_t> guesses{};  ///< Likely thresholds, which shorten the bisection.
};

/// Returns the thresholds in ascending order. A pipeline has one for every further segment, so of
/// those at which only the number of messages changes, just the first few are looked for.
std::vector<std::size_t> find_thresholds(const ThresholdSearch& search,
                                         const PatternAt& pattern_at);

/// Returns the least count above `low`, and up to `high`, at which `has_changed` holds. It tries
/// only multiples of `step`. Returns nothing as soon as `has_changed` does.
std::optional<std::size_t> bisect(
    std::size_t low, std::size_t high, std::size_t step, const std::vector<std::size_t>& guesses,
    const std::function<std::optional<bool>(std::size_t)>& has_changed);

/// Returns cases at and around a threshold that was found with the simplest type and operator.
std::vector<PlannedCase> threshold_cases(const SupportedCases& supported, std::size_t threshold);

}  // namespace lockstep
