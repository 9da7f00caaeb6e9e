#pragma once

#include "harness/compare/noise.hpp"
#include "harness/results/speed_results.hpp"

namespace lockstep {

struct NamedResults {
  std::string name;
  SpeedResults results;
};

struct ComparisonRules {
  double least_effect = 0.03;
  double false_alarms = 0.01;  ///< The chance of any, in one comparison.
  bool force = false;          ///< Compare other hardware, worlds and targets too.
};

enum class Change { same, slower, faster, unclear };
const Spellings& spellings(Change);

struct ComparedSize {
  std::uint64_t bytes = 0;  ///< 0 for a training step.
  bool in_place = false;
  double baseline_seconds = 0;
  double seconds = 0;
  std::size_t baselines = 0;
  double machine = 1;  ///< What the machine alone may have multiplied the time by.
  Noise noise{};
  double detectable = 0;  ///< The least slowdown that would have been flagged.
  Change change = Change::same;

  double slowdown() const { return seconds / baseline_seconds - 1; }
};

/// One target's sizes, or one of its training settings.
struct ComparedRun {
  std::string target{};
  std::string description{};
  const Sweep* sweep = nullptr;  ///< The new one; null for training.
  std::vector<ComparedSize> sizes{};
};

struct Comparison {
  ComparisonRules rules{};
  std::vector<ComparedRun> runs{};
  std::vector<std::string> wrong{};    ///< What has wrong results in the new run.
  std::vector<std::string> missing{};  ///< What the baselines have, and the new run lacks.
  std::vector<std::string> warnings{};
  bool cut_off = false;      ///< The new run says itself that it did not finish.
  bool with_itself = false;  ///< The new run was its own only baseline.

  std::size_t count(std::optional<Change> change = {}) const;
  int exit_code(bool strict) const;
};

/// The new results must outlive it. Throws UsageError if the two sides are not comparable.
Comparison compare(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
                   const ComparisonRules& rules);

}  // namespace lockstep
