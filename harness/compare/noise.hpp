#pragma once

#include <vector>

#include "harness/results/machine_probe.hpp"

// Estimates how much the time at one size varies from run to run. The estimates use the logarithms
// of times, so each variance is that of a relative change.
namespace lockstep {

/// One run's time at one size.
struct Reading {
  double seconds = 0;
  std::vector<double> samples{};  ///< The time of each repetition, if the run recorded them.
  /// The machine's speed at each repetition, if it was probed.
  std::vector<MachineProbe> probes{};
  double rounding = 0;  ///< The largest error in `seconds` that a log's rounding may have caused.
};

/// The times of all runs at one size. The candidates are the new runs.
struct Readings {
  std::vector<Reading> baselines{};
  std::vector<Reading> candidates{};
};

/// Corrects for changes in the machine's own speed. If both sides have repetitions that ran with
/// the machine in the same state, it keeps only those of the fastest such state.
///
/// Returns the largest factor by which the machine alone can have multiplied the time. That is
/// taken from the part of the probe that slowed most, since a time made of several parts cannot
/// grow by a larger factor than all of them.
double correct_for_machine(Readings& size);

/// The uncertainty in the difference between the new time and the baseline time.
struct Noise {
  /// What the estimate rests on: several baseline runs, the repetitions within runs, the
  /// neighbouring sizes, or nothing.
  enum class Source { baselines, repetitions, neighbours, none };

  double variance = 0;
  double dof = 0;
  Source source = Source::none;
};

/// Returns the noise at each size of `curve`, whose sizes must ascend. A few runs say little about
/// one size, so each estimate borrows from the neighbouring sizes, whose noise is similar.
std::vector<Noise> estimate_noise(const std::vector<Readings>& curve);

}  // namespace lockstep
