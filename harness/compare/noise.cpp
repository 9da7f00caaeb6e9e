#include "harness/compare/noise.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "harness/results/statistics.hpp"

namespace lockstep {
namespace {

constexpr std::size_t neighbours_each_side = 2;
/// The limit on the degrees of freedom borrowed from neighbouring sizes, whose noise is similar but
/// not the same.
constexpr double max_borrowed_dof = 12;
/// For normally distributed values, the variance of a median is this many times that of a mean.
constexpr double median_variance_factor = std::numbers::pi / 2;
/// For normally distributed values, the standard deviation is this many times the median absolute
/// deviation.
constexpr double sigma_per_mad = 1.4826;

/// A sum of squared deviations with its degrees of freedom. Adding two pools their variances.
struct Scatter {
  double squares = 0;
  double dof = 0;

  double variance() const { return dof > 0 ? squares / dof : 0; }
  void add(const Scatter& other) {
    squares += other.squares;
    dof += other.dof;
  }
};

double run_count(const std::vector<Reading>& runs) { return static_cast<double>(runs.size()); }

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

/// Returns the logarithm of the ratio of the new time to the baseline time.
double log_change(const Readings& size) {
  return median(log_times(size.candidates)) - median(log_times(size.baselines));
}

/// Measures how much the times of whole runs differ from one another.
Scatter scatter_between_runs(const std::vector<Reading>& runs) {
  return {squared_deviations(log_times(runs)), run_count(runs) - 1};
}

/// Measures how much the repetitions within each run differ. The highest and lowest fifths are
/// clamped (winsorised), because outliers do not move the median that a run reports.
Scatter scatter_within_runs(const std::vector<Reading>& runs) {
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
    // This is Yuen's variance of a trimmed mean, scaled up to the variance of one repetition.
    all.add({squared_deviations(values) * n / kept, kept - 1});
  }
  return all;
}

/// Pools the scatter at one size with that of the sizes around it. Pooling never lowers the
/// variance, so a size that is noisier than its neighbours keeps its own.
Scatter pool_with_neighbours(const std::vector<Scatter>& curve, std::size_t at) {
  Scatter around;
  for (std::size_t i = at - std::min(at, neighbours_each_side);
       i < std::min(curve.size(), at + neighbours_each_side + 1); ++i) {
    if (i != at) around.add(curve[i]);
  }
  const double borrowed = std::min(around.dof, max_borrowed_dof);
  Scatter pooled = curve[at];
  pooled.add({around.variance() * borrowed, borrowed});
  pooled.squares = std::max(pooled.squares, curve[at].variance() * pooled.dof);
  return pooled;
}

/// Estimates noise when each side is a single run with no repetitions, as with two logs. The only
/// evidence is then how the slowdown jumps from each size to the next. A real slowdown, of one size
/// or of a range, causes at most two jumps, which the median ignores.
Noise noise_from_adjacent_sizes(const std::vector<Readings>& curve, std::size_t at) {
  constexpr std::size_t reach = 5;
  std::vector<double> jumps;
  const std::size_t end = std::min(curve.size(), std::max(at, reach) + reach + 1);
  for (std::size_t i = end - std::min(end, 2 * reach + 1); i + 1 < end; ++i)
    jumps.push_back(std::abs(log_change(curve[i + 1]) - log_change(curve[i])));
  if (jumps.size() < 5) return {};
  const double deviation = sigma_per_mad * median(jumps);
  // A median carries less information than a sum of squares, so it gets fewer degrees of freedom.
  const double dof = 0.6 * static_cast<double>(jumps.size());
  return {deviation * deviation / 2, dof, Noise::Source::neighbours};
}

/// Returns the variance that a log's rounding adds, taking the error to be uniform.
double rounding_variance(const std::vector<Reading>& runs) {
  double most = 0;
  for (const Reading& run : runs) most = std::max(most, run.rounding / run.seconds);
  return most * most / 3;
}

double fewest_repetitions(const std::vector<Reading>& runs) {
  std::size_t fewest = SIZE_MAX;
  for (const Reading& run : runs) fewest = std::min(fewest, run.samples.size());
  return static_cast<double>(std::max<std::size_t>(fewest, 1));
}

MachineProbe typical_probe(const std::vector<Reading>& runs) {
  std::vector<double> hops;
  std::vector<double> compute_times;
  std::vector<double> reads;
  for (const Reading& run : runs) {
    for (const MachineProbe& probe : run.probes) {
      hops.push_back(probe.hop_seconds);
      compute_times.push_back(probe.compute_seconds);
      reads.push_back(probe.memory_seconds);
    }
  }
  return {median(hops), median(compute_times), median(reads)};
}

/// Returns the largest factor by which any part of the probe slowed down, and at least 1.
double probe_slowdown(const MachineProbe& from, const MachineProbe& to) {
  return std::max({1.0, to.hop_seconds / from.hop_seconds,
                   to.compute_seconds / from.compute_seconds,
                   from.memory_seconds > 0 ? to.memory_seconds / from.memory_seconds : 1});
}

/// Whether the two probes found about the same latency between cores, and about the same
/// competition for them.
bool same_state(const MachineProbe& a, const MachineProbe& b) {
  const auto apart = [](double x, double y) { return std::max(x / y, y / x); };
  return apart(a.hop_seconds, b.hop_seconds) <= 2 &&
         apart(a.compute_seconds, b.compute_seconds) <= 1.2;
}

/// Keeps only the repetitions that ran with the machine in `state`. A run that is left with fewer
/// than two is dropped.
std::vector<Reading> repetitions_in_state(const std::vector<Reading>& runs,
                                          const MachineProbe& state) {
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

double correct_for_machine(Readings& size) {
  std::vector<MachineProbe> states = size.candidates.at(0).probes;
  if (states.empty()) return 1;
  std::sort(states.begin(), states.end(), [](const MachineProbe& a, const MachineProbe& b) {
    return a.hop_seconds * a.compute_seconds < b.hop_seconds * b.compute_seconds;
  });
  const double whole_change = log_change(size);
  for (const MachineProbe& state : states) {
    Readings alike{repetitions_in_state(size.baselines, state),
                   repetitions_in_state(size.candidates, state)};
    if (alike.baselines.empty() || alike.candidates.empty()) continue;
    size = std::move(alike);
    break;
  }
  // The baseline whose machine was most like the new one sets the factor, because the differences
  // among the baselines are already part of their scatter.
  const MachineProbe now = typical_probe(size.candidates);
  double least = HUGE_VAL;
  for (const Reading& run : size.baselines) {
    if (!run.probes.empty()) least = std::min(least, probe_slowdown(typical_probe({run}), now));
  }
  // The few repetitions that were kept may look slow by chance. So any slowdown that they show
  // beyond that of the whole runs is excused as well.
  return std::max(least < HUGE_VAL ? least : 1, std::exp(log_change(size) - whole_change));
}

std::vector<Noise> estimate_noise(const std::vector<Readings>& curve) {
  std::vector<Scatter> among_baselines;
  std::vector<Scatter> in_baselines;
  std::vector<Scatter> in_candidates;
  for (const Readings& size : curve) {
    among_baselines.push_back(scatter_between_runs(size.baselines));
    in_baselines.push_back(scatter_within_runs(size.baselines));
    in_candidates.push_back(scatter_within_runs(size.candidates));
  }
  std::vector<Noise> all;
  for (std::size_t at = 0; at < curve.size(); ++at) {
    const auto& [baselines, candidates] = curve[at];
    const Scatter runs = pool_with_neighbours(among_baselines, at);
    const Scatter old_samples = pool_with_neighbours(in_baselines, at);
    const Scatter new_samples = pool_with_neighbours(in_candidates, at);
    // All repetitions of a run are affected by the machine's state at the time, so they are not
    // independent. Without probes to correct for that state, they count as no more independent
    // samples than there are baselines.
    const auto variance_of_one_run = [&](const Scatter& samples, const std::vector<Reading>& side) {
      const double max_independent = side[0].probes.empty() ? run_count(baselines) : HUGE_VAL;
      const double independent =
          std::min(fewest_repetitions(side) / median_variance_factor, max_independent);
      return std::max(runs.variance(), samples.variance() / std::max(independent, 1.0));
    };
    const double old_run = variance_of_one_run(old_samples, baselines);
    const double new_run =
        new_samples.dof > 0 ? variance_of_one_run(new_samples, candidates) : old_run;
    const double dof = old_samples.dof + new_samples.dof;
    const bool by_runs = runs.dof > 0 && runs.variance() >= std::max(old_run, new_run);
    Noise noise{old_run / run_count(baselines) + new_run, dof, Noise::Source::repetitions};
    if (by_runs) {
      // The scatter of a few runs has few degrees of freedom. It gains those of the repetitions, in
      // proportion to the share of it that the repetitions explain.
      const double explained =
          old_samples.variance() * median_variance_factor / fewest_repetitions(baselines);
      const double share = explained < runs.variance() ? explained / runs.variance() : 1;
      noise.dof = runs.dof + share * dof;
      noise.source = Noise::Source::baselines;
    }
    if (noise.dof == 0) noise = noise_from_adjacent_sizes(curve, at);
    noise.variance += rounding_variance(baselines) + rounding_variance(candidates);
    all.push_back(noise);
  }
  return all;
}

}  // namespace lockstep
