#pragma once

#include <map>

#include "harness/compare/comparison.hpp"

// Compares two targets that were timed in turn. The unit is a round, in which both have fresh
// workers, because a process keeps its memory placement, and the luck of it, for its whole life.
//
// The gate looks at the rounds again after each new one. An ordinary confidence interval would
// sooner or later exclude the truth by chance, so this uses a confidence sequence, which holds at
// all looks at once: Lai's mixture for the t statistic, applied to a trimmed mean.
//
// Medians and trimming remove other programs' disturbances, but also a target's own occasional
// stalls. So a second, less sensitive test takes the plain mean of every turn.
namespace lockstep {

struct PairedTimes {
  double new_seconds = 0;
  double old_seconds = 0;

  double ratio() const { return new_seconds / old_seconds; }
};

/// Returns the pair with the median ratio. Separate medians would be wrong if the machine changed
/// its speed half-way, since they might come from different sides of that change.
PairedTimes median_pair(std::vector<PairedTimes> pairs);

/// What the pairs of turns of one round have shown.
struct RoundTimes {
  PairedTimes typical{};
  PairedTimes mean{};
  std::size_t pairs = 0;

  static RoundTimes of(const std::vector<PairedTimes>& pairs);
};

struct PairedSize {
  std::uint64_t bytes = 0;
  bool in_place = false;
  /// Whether it counts towards the sweep as a whole.
  bool is_in_whole = true;
  std::map<std::size_t, RoundTimes> by_round{};
};

/// The chances of a false alarm that one test may take, over all of its looks.
struct TestLevels {
  double size;
  double sweep;
};

/// Decides each size that has been timed, and the sweep, from the rounds so far. The result has no
/// names.
ComparedRun compare_side_by_side(const std::vector<PairedSize>& sizes, const TestLevels& levels,
                                 const ComparisonRules& rules);

/// Says of each size whether more rounds could change what the gate says of it, or of its sweep.
/// `run` is the comparison of `sizes`, all of which must have been timed.
std::vector<bool> sizes_still_wanted(const std::vector<PairedSize>& sizes, const ComparedRun& run,
                                     const ComparisonRules& rules);

}  // namespace lockstep
