#include "harness/compare/noise.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "harness/results/statistics.hpp"

namespace lockstep {
namespace {

constexpr std::size_t neighbours_each_side = 2;
/// The most that neighbours count for, since they are only alike.
constexpr double most_borrowed_dof = 12;
/// Of the median's variance to the mean's, and of a deviation to its median, for normal values.
constexpr double median_penalty = std::numbers::pi / 2;
constexpr double deviation_per_median = 1.4826;

struct Scatter {
  double squares = 0;
  double dof = 0;

  double variance() const { return dof > 0 ? squares / dof : 0; }
  void add(const Scatter& other) {
    squares += other.squares;
    dof += other.dof;
  }
};

double count(const std::vector<Reading>& runs) { return static_cast<double>(runs.size()); }

std::vector<double> logarithms(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

std::vector<double> log_times(const std::vector<Reading>& runs) {
  std::vector<double> times;
  times.reserve(runs.size());
  for (const Reading& run : runs) times.push_back(std::log(run.seconds));
  return times;
}

double change_of(const Readings& size) {
  return median(log_times(size.candidates)) - median(log_times(size.baselines));
}

Scatter between(const std::vector<Reading>& runs) {
  return {squared_deviations(log_times(runs)), count(runs) - 1};
}

/// The extremes are pulled in, since they do not move a run's median.
Scatter within(const std::vector<Reading>& runs) {
  Scatter all;
  for (const Reading& run : runs) {
    std::vector<double> values = logarithms(run.samples);
    if (values.size() < 2) continue;
    std::sort(values.begin(), values.end());
    const std::size_t cut = values.size() / 5;
    const double low = values[cut];
    const double high = values[values.size() - 1 - cut];
    for (double& value : values) value = std::clamp(value, low, high);
    const auto n = static_cast<double>(values.size());
    const double kept = n - 2 * static_cast<double>(cut);
    // Yuen's variance of a trimmed mean, taken back to that of one repetition.
    all.add({squared_deviations(values) * n / kept, kept - 1});
  }
  return all;
}

/// A size that varies more than its neighbours keeps its own figure.
Scatter with_neighbours(const std::vector<Scatter>& curve, std::size_t at) {
  Scatter around;
  for (std::size_t i = at - std::min(at, neighbours_each_side);
       i < std::min(curve.size(), at + neighbours_each_side + 1); ++i) {
    if (i != at) around.add(curve[i]);
  }
  const double borrowed = std::min(around.dof, most_borrowed_dof);
  Scatter pooled = curve[at];
  pooled.add({around.variance() * borrowed, borrowed});
  pooled.squares = std::max(pooled.squares, curve[at].variance() * pooled.dof);
  return pooled;
}

/// With one log on each side, the change from size to size is all there is. A true slowdown, of one
/// size or of a range, makes at most two steps, which the median ignores.
Noise from_steps(const std::vector<Readings>& curve, std::size_t at) {
  constexpr std::size_t reach = 5;
  std::vector<double> steps;
  const std::size_t end = std::min(curve.size(), std::max(at, reach) + reach + 1);
  for (std::size_t i = end - std::min(end, 2 * reach + 1); i + 1 < end; ++i)
    steps.push_back(std::abs(change_of(curve[i + 1]) - change_of(curve[i])));
  if (steps.size() < 5) return {};
  const double deviation = deviation_per_median * median(steps);
  // A median tells less than a sum of squares would.
  const double dof = 0.6 * static_cast<double>(steps.size());
  return {deviation * deviation / 2, dof, Noise::Source::neighbours};
}

double rounding_variance(const std::vector<Reading>& runs) {
  double most = 0;
  for (const Reading& run : runs) most = std::max(most, run.rounding / run.seconds);
  return most * most / 3;
}

double repetitions(const std::vector<Reading>& runs) {
  std::size_t fewest = SIZE_MAX;
  for (const Reading& run : runs) fewest = std::min(fewest, run.samples.size());
  return static_cast<double>(std::max<std::size_t>(fewest, 1));
}

MachineProbe typical_probe(const std::vector<Reading>& runs) {
  std::vector<double> hops;
  std::vector<double> sums;
  std::vector<double> reads;
  for (const Reading& run : runs) {
    for (const MachineProbe& probe : run.probes) {
      hops.push_back(probe.hop_seconds);
      sums.push_back(probe.compute_seconds);
      reads.push_back(probe.memory_seconds);
    }
  }
  return {median(hops), median(sums), median(reads)};
}

double slowdown(const MachineProbe& from, const MachineProbe& to) {
  return std::max({1.0, to.hop_seconds / from.hop_seconds,
                   to.compute_seconds / from.compute_seconds,
                   from.memory_seconds > 0 ? to.memory_seconds / from.memory_seconds : 1});
}

/// The cores were about as far apart, and about as busy with others' work.
bool same_state(const MachineProbe& a, const MachineProbe& b) {
  const auto apart = [](double x, double y) { return std::max(x / y, y / x); };
  return apart(a.hop_seconds, b.hop_seconds) <= 2 &&
         apart(a.compute_seconds, b.compute_seconds) <= 1.2;
}

/// The repetitions in that state, of the runs that have several.
std::vector<Reading> parts_in(const std::vector<Reading>& runs, const MachineProbe& state) {
  std::vector<Reading> parts;
  for (const Reading& run : runs) {
    Reading part;
    for (std::size_t i = 0; i < run.probes.size(); ++i) {
      if (!same_state(run.probes[i], state)) continue;
      part.samples.push_back(run.samples[i]);
      part.probes.push_back(run.probes[i]);
    }
    if (part.samples.size() < 2) continue;
    part.seconds = run.seconds * median(part.samples) / median(run.samples);
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace

double match_machine(Readings& size) {
  std::vector<MachineProbe> states = size.candidates.at(0).probes;
  if (states.empty()) return 1;
  std::sort(states.begin(), states.end(), [](const MachineProbe& a, const MachineProbe& b) {
    return a.hop_seconds * a.compute_seconds < b.hop_seconds * b.compute_seconds;
  });
  const double whole_change = change_of(size);
  for (const MachineProbe& state : states) {
    Readings alike{parts_in(size.baselines, state), parts_in(size.candidates, state)};
    if (alike.baselines.empty() || alike.candidates.empty()) continue;
    size = std::move(alike);
    break;
  }
  // What the baselines have met is already in their scatter.
  const MachineProbe now = typical_probe(size.candidates);
  double least = HUGE_VAL;
  for (const Reading& run : size.baselines) {
    if (!run.probes.empty()) least = std::min(least, slowdown(typical_probe({run}), now));
  }
  // A few repetitions can differ by luck, so the whole runs must show the slowdown too.
  return std::max(least < HUGE_VAL ? least : 1, std::exp(change_of(size) - whole_change));
}

std::vector<Noise> estimate_noise(const std::vector<Readings>& curve) {
  std::vector<Scatter> among_baselines;
  std::vector<Scatter> in_baselines;
  std::vector<Scatter> in_candidates;
  for (const Readings& size : curve) {
    among_baselines.push_back(between(size.baselines));
    in_baselines.push_back(within(size.baselines));
    in_candidates.push_back(within(size.candidates));
  }
  std::vector<Noise> all;
  for (std::size_t at = 0; at < curve.size(); ++at) {
    const auto& [baselines, candidates] = curve[at];
    const Scatter runs = with_neighbours(among_baselines, at);
    const Scatter old_samples = with_neighbours(in_baselines, at);
    const Scatter new_samples = with_neighbours(in_candidates, at);
    // Repetitions share the machine's mood, so they average out only as far as controls or
    // several baselines vouch for it.
    const auto of_one_run = [&](const Scatter& samples, const std::vector<Reading>& side) {
      const double vouched = side[0].probes.empty() ? count(baselines) : HUGE_VAL;
      const double independent = std::min(repetitions(side) / median_penalty, vouched);
      return std::max(runs.variance(), samples.variance() / std::max(independent, 1.0));
    };
    const double old_run = of_one_run(old_samples, baselines);
    const double new_run = new_samples.dof > 0 ? of_one_run(new_samples, candidates) : old_run;
    const double dof = old_samples.dof + new_samples.dof;
    const bool by_runs = runs.dof > 0 && runs.variance() >= std::max(old_run, new_run);
    Noise noise{old_run / count(baselines) + new_run, dof, Noise::Source::repetitions};
    if (by_runs) {
      // As far as the repetitions explain the scatter of a few runs, they also vouch for it.
      const double explained = old_samples.variance() * median_penalty / repetitions(baselines);
      const double share = explained < runs.variance() ? explained / runs.variance() : 1;
      noise.dof = runs.dof + share * dof;
      noise.source = Noise::Source::baselines;
    }
    if (noise.dof == 0) noise = from_steps(curve, at);
    noise.variance += rounding_variance(baselines) + rounding_variance(candidates);
    all.push_back(noise);
  }
  return all;
}

}  // namespace lockstep
