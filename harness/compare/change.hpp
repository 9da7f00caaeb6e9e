#pragma once

#include <optional>

#include "collectives/support/names.hpp"

// How an estimate of a slowdown, with its uncertainty, becomes a verdict. Runs that were stored and
// targets that are timed side by side are judged by the same rule.
namespace lockstep {

struct ComparisonRules {
  double min_effect = 0.03;  ///< The smallest relative slowdown that counts as a regression.
  /// If this is set, a comparison that cannot rule out a slowdown of this size could not run.
  std::optional<double> must_detect{};
  /// The accepted chance of any false alarm in one comparison.
  double false_alarm_rate = 0.01;
  /// The accepted chance of ruling out a slowdown that is real. It is not divided among the sizes,
  /// because a false pass needs the very size that is slower to be ruled out.
  double miss_rate = 0.01;
  bool force = false;  ///< Whether to compare runs whose hardware, worlds or targets differ.
  /// If this is not empty, times count only as ratios to those of this target in the same run.
  std::string reference{};

  /// The slowdown that must be ruled out for a pass.
  double resolution() const { return must_detect.value_or(min_effect); }
  // Three quarters of the chance of a false alarm are divided among the sizes, and the rest among
  // the sweeps.
  double level_for_a_size(std::size_t sizes) const;
  double level_for_a_sweep(std::size_t sweeps) const;
};

/// `same` means that a slowdown of the minimum effect is ruled out, and `unclear` that it is
/// neither shown nor ruled out.
enum class Change { same, slower, faster, unclear };
const Spellings& spellings(Change);

/// What an estimate of the noise rests on.
enum class NoiseSource { baselines, repetitions, neighbours, none };
const Spellings& spellings(NoiseSource);

/// An estimate of the logarithm of the new time over the old.
struct Estimate {
  double change = 0;
  /// The change is real if it exceeds this.
  double alarm_margin = 0;
  /// The true change is at most this much above the estimate. It may be infinite.
  double miss_margin = 0;
};

/// The comparison at one size, or of a whole sweep.
struct ComparedSize {
  std::uint64_t bytes = 0;  ///< The size, or 0 for a training step or a whole sweep.
  bool in_place = false;
  /// The times as the runs report them. Those of a whole sweep are geometric means.
  double baseline_seconds = 0;
  double seconds = 0;
  std::size_t baselines = 0;  ///< The number of baseline runs, or of rounds side by side.
  /// The largest factor by which a slower machine alone may have multiplied the time.
  double machine = 1;
  NoiseSource noise_from = NoiseSource::none;
  /// Whether these figures are of mean times, which have shown a slowdown that typical ones do not.
  bool by_mean = false;

  // `decide` sets the rest. Each number is a share of the old time, and may be infinite.
  double slowdown = 0;
  double detectable = 0;  ///< The smallest slowdown that would have been flagged.
  double at_most = 0;     ///< The largest slowdown that is not ruled out.
  Change change = Change::unclear;

  void decide(const Estimate& estimate, double min_effect);
};

}  // namespace lockstep
