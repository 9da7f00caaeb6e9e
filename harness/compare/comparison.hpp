#pragma once

#include "harness/compare/noise.hpp"
#include "harness/results/speed_results.hpp"

namespace lockstep {

struct NamedResults {
  std::string name;
  SpeedResults results;
};

struct ComparisonRules {
  double min_effect = 0.03;        ///< The smallest relative slowdown that counts as a regression.
  double false_alarm_rate = 0.01;  ///< The accepted chance of any false alarm in one comparison.
  bool force = false;  ///< Whether to compare runs whose hardware, worlds or targets differ.
};

/// `unclear` means slower by at least the minimum effect, but within the noise.
enum class Change { same, slower, faster, unclear };
const Spellings& spellings(Change);

struct ComparedSize {
  std::uint64_t bytes = 0;  ///< The size, or 0 for a training step.
  bool in_place = false;
  double baseline_seconds = 0;
  double seconds = 0;
  std::size_t baselines = 0;  ///< The number of baseline runs that were used.
  /// The largest factor by which a slower machine alone may have multiplied the time.
  double machine = 1;
  Noise noise{};
  double detectable = 0;  ///< The smallest slowdown that would have been flagged.
  Change change = Change::same;

  double slowdown() const { return seconds / baseline_seconds - 1; }
};

/// The comparison of one sweep, or of one training configuration.
struct ComparedRun {
  std::string target{};
  std::string description{};
  const Sweep* sweep = nullptr;  ///< The new run's sweep, or null for training.
  std::vector<ComparedSize> sizes{};
};

struct Comparison {
  ComparisonRules rules{};
  std::vector<ComparedRun> runs{};
  std::vector<std::string> wrong{};  ///< The names of the new run's series that have wrong results.
  std::vector<std::string> missing{};  ///< What the baselines have and the new run lacks.
  std::vector<std::string> warnings{};
  bool cut_off = false;               ///< Whether the new run is marked as incomplete.
  bool compared_with_itself = false;  ///< Whether the only baseline given was the new run itself.

  /// Counts the sizes with this change, or all sizes if none is given.
  std::size_t count(std::optional<Change> change = {}) const;
  int exit_code(bool strict) const;
};

/// The comparison points into `candidate`, which must outlive it. Throws UsageError if the two
/// sides are not comparable.
Comparison compare(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
                   const ComparisonRules& rules);

}  // namespace lockstep
