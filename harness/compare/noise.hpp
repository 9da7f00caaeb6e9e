#pragma once

#include <vector>

#include "harness/results/machine_probe.hpp"

// How much the time of one size varies from run to run. All is in logarithms, so a variance is of
// a relative change.
namespace lockstep {

/// One run's time at one size.
struct Reading {
  double seconds = 0;
  std::vector<double> samples{};  ///< Its repetitions, if it has any.
  std::vector<MachineProbe> probes{};
  double rounding = 0;  ///< In seconds.
};

struct Readings {
  std::vector<Reading> baselines{};
  std::vector<Reading> candidates{};
};

/// Keeps only the repetitions that met the machine in the best state that both sides share, if any.
/// Returns the most that the machine alone can have multiplied the time by, since the
/// baseline that met it most alike: no sum of parts grows by more than its fastest-growing part.
double match_machine(Readings& size);

/// Of the difference between the candidates and the baselines.
struct Noise {
  enum class Source { baselines, repetitions, neighbours, none };

  double variance = 0;
  double dof = 0;
  Source source = Source::none;
};

/// For each size of one curve, in ascending order. Neighbouring sizes vary alike, so each borrows
/// from them what a few runs cannot tell.
std::vector<Noise> estimate_noise(const std::vector<Readings>& curve);

}  // namespace lockstep
