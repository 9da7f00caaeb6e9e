#include "harness/compare/noise.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "harness/results/statistics.hpp"

namespace lockstep {
namespace {

constexpr std::size_t neighbours_each_side = 2;
/// The most weight that neighbouring sizes get, since their noise is similar but not the same.
constexpr double max_borrowed_dof = 12;
/// For normally distributed values, the variance of a median is this many times that of a mean.
constexpr double median_variance_factor = std::numbers::pi / 2;
/// For normally distributed values, the standard deviation is this many times the median absolute
/// deviation.
constexpr double sigma_per_mad = 1.4826;

/// An estimate of a variance, with its degrees of freedom.
struct Variance {
  double value = 0;
  double dof = 0;

  Variance times(double factor) const { return {value * factor, dof}; }
};

/// Combines two estimates of the same variance.
Variance pooled(const Variance& a, const Variance& b) {
  const double dof = a.dof + b.dof;
  return {dof > 0 ? (a.value * a.dof + b.value * b.dof) / dof : 0, dof};
}

/// Adds independent variances, with the degrees of freedom of Welch and Satterthwaite.
Variance sum_of(std::initializer_list<Variance> parts) {
  Variance sum;
  double spread = 0;
  for (const Variance& part : parts) {
    if (part.dof == 0) continue;
    sum = {sum.value + part.value, sum.dof + part.dof};
    spread += part.value * part.value / part.dof;
  }
  return {sum.value, spread > 0 ? sum.value * sum.value / spread : sum.dof};
}

/// Shrinks the variance at one size towards that of its neighbours, as a moderated t test does. A
/// size that is noisier than they are keeps its own.
Variance moderated(const std::vector<Variance>& curve, std::size_t at) {
  Variance prior;
  for (std::size_t i = at - std::min(at, neighbours_each_side);
       i < std::min(curve.size(), at + neighbours_each_side + 1); ++i) {
    if (i != at) prior = pooled(prior, curve[i]);
  }
  const Variance both = pooled(curve[at], {prior.value, std::min(prior.dof, max_borrowed_dof)});
  return {std::max(both.value, curve[at].value), both.dof};
}

template <class Field>
std::vector<double> each_of(const std::vector<Reading>& runs, Field field) {
  std::vector<double> values;
  values.reserve(runs.size());
  for (const Reading& run : runs) values.push_back(std::invoke(field, run));
  return values;
}

double log_change(const Readings& size) {
  return std::log(median(each_of(size.candidates, &Reading::value)) /
                  median(each_of(size.baselines, &Reading::value)));
}

Variance between_runs(const std::vector<Reading>& runs) {
  const double dof = static_cast<double>(runs.size()) - 1;
  return {dof > 0 ? squared_deviations(logarithms(each_of(runs, &Reading::value))) / dof : 0, dof};
}

/// Returns the variance of one repetition. It is robust, as the median that a run reports is.
Variance within_runs(const std::vector<Reading>& runs) {
  Variance all;
  for (const Reading& run : runs) {
    if (run.samples.size() < 2) continue;
    const TrimmedMean trimmed = trimmed_mean(logarithms(run.samples));
    const auto count = static_cast<double>(run.samples.size());
    all = pooled(all, {trimmed.variance * count, static_cast<double>(trimmed.kept) - 1});
  }
  return all;
}

/// Returns the variance of the difference between two logs, which have no repetitions. The only
/// evidence is how the slowdown jumps from each size to the next. A real slowdown, of one size or
/// of a range, causes at most two jumps, which the median ignores.
Variance between_sizes(const std::vector<Readings>& curve, std::size_t at) {
  constexpr std::size_t reach = 5;
  std::vector<double> jumps;
  const std::size_t end = std::min(curve.size(), std::max(at, reach) + reach + 1);
  for (std::size_t i = end - std::min(end, 2 * reach + 1); i + 1 < end; ++i)
    jumps.push_back(std::abs(log_change(curve[i + 1]) - log_change(curve[i])));
  if (jumps.size() < 5) return {};
  const double deviation = sigma_per_mad * median(jumps);
  // A median carries less information than a sum of squares, so it gets fewer degrees of freedom.
  return {deviation * deviation / 2, 0.6 * static_cast<double>(jumps.size())};
}

/// Returns the variance that a log's rounding adds, taking the error to be uniform.
double rounding_variance(const std::vector<Reading>& runs) {
  return std::pow(std::ranges::max(each_of(runs, &Reading::rounding)), 2) / 3;
}

/// The repetitions of a run share its effect, which only other runs can show. So they count as no
/// more independent samples than there are baselines.
double independent_samples(const std::vector<Reading>& side, double baselines) {
  const auto count = [](const Reading& run) { return static_cast<double>(run.samples.size()); };
  return std::clamp(std::ranges::min(each_of(side, count)) / median_variance_factor, 1.0,
                    baselines);
}

/// The baseline whose machine was most like the new one sets each bound, because the differences
/// among the baselines are already part of their scatter.
void bound_the_machine(const Readings& size, Difference& difference) {
  std::vector<MachineProbe> probes;
  for (const Reading& run : size.candidates)
    probes.insert(probes.end(), run.probes.begin(), run.probes.end());
  if (probes.empty()) return;
  const MachineProbe now = median_probe(probes);
  std::vector<double> slower;
  std::vector<double> faster;
  for (const Reading& run : size.baselines) {
    if (run.probes.empty()) continue;
    const MachineProbe then = median_probe(run.probes);
    slower.push_back(largest_slowdown(then, now));
    faster.push_back(largest_slowdown(now, then));
  }
  if (slower.empty()) return;
  difference.machine_slower = std::log(std::ranges::min(slower));
  difference.machine_faster = std::log(std::ranges::min(faster));
}

/// Makes one reading of each run, from the geometric means over its sizes.
std::vector<Reading> means_over_sizes(const std::vector<std::vector<Reading>>& runs) {
  std::vector<Reading> means;
  for (const std::vector<Reading>& sizes : runs) {
    Reading& whole =
        means.emplace_back(Reading{.value = geometric_mean(each_of(sizes, &Reading::value)),
                                   .rounding = mean(each_of(sizes, &Reading::rounding)),
                                   .seconds = geometric_mean(each_of(sizes, &Reading::seconds))});
    const auto all_have = [&](std::size_t repetition) {
      return std::ranges::all_of(
          sizes, [&](const Reading& size) { return repetition < size.samples.size(); });
    };
    for (std::size_t i = 0; all_have(i); ++i) {
      whole.samples.push_back(
          geometric_mean(each_of(sizes, [&](const Reading& size) { return size.samples[i]; })));
    }
  }
  return means;
}

}  // namespace

std::vector<Difference> differences_along(const std::vector<Readings>& curve) {
  std::vector<Variance> among_baselines;
  std::vector<Variance> in_baselines;
  std::vector<Variance> in_candidates;
  for (const Readings& size : curve) {
    among_baselines.push_back(between_runs(size.baselines));
    in_baselines.push_back(within_runs(size.baselines));
    in_candidates.push_back(within_runs(size.candidates));
  }
  std::vector<Difference> all;
  for (std::size_t at = 0; at < curve.size(); ++at) {
    const auto& [baselines, candidates] = curve[at];
    const auto count = static_cast<double>(baselines.size());
    const Variance runs = moderated(among_baselines, at).times(1 + 1 / count);
    Variance total = sum_of(
        {runs, moderated(in_baselines, at).times(1 / independent_samples(baselines, count) / count),
         moderated(in_candidates, at).times(1 / independent_samples(candidates, count))});
    NoiseSource source = runs.dof > 0 ? NoiseSource::baselines : NoiseSource::repetitions;
    if (total.dof == 0) {
      total = between_sizes(curve, at);
      source = total.dof > 0 ? NoiseSource::neighbours : NoiseSource::none;
    }
    all.push_back(
        {.size = {.baseline_seconds = median(each_of(baselines, &Reading::seconds)),
                  .seconds = median(each_of(candidates, &Reading::seconds)),
                  .baselines = baselines.size(),
                  .noise_from = source},
         .change = log_change(curve[at]),
         .variance = total.value + rounding_variance(baselines) + rounding_variance(candidates),
         .dof = total.dof});
    bound_the_machine(curve[at], all.back());
  }
  return all;
}

Difference difference_of_whole(const std::vector<std::vector<Reading>>& baselines,
                               const std::vector<std::vector<Reading>>& candidates,
                               const std::vector<Difference>& sizes) {
  Difference whole =
      differences_along({{means_over_sizes(baselines), means_over_sizes(candidates)}})[0];
  const auto mean_of = [&](double Difference::*field) {
    double sum = 0;
    for (const Difference& size : sizes) sum += size.*field;
    return sum / static_cast<double>(sizes.size());
  };
  whole.machine_slower = mean_of(&Difference::machine_slower);
  whole.machine_faster = mean_of(&Difference::machine_faster);
  // Two logs say nothing of how their sizes vary together, so a mean may be as noisy as one size.
  if (whole.dof == 0 && mean_of(&Difference::dof) > 0) {
    whole.variance = mean_of(&Difference::variance);
    whole.dof = mean_of(&Difference::dof);
    whole.size.noise_from = NoiseSource::neighbours;
  }
  return whole;
}

ComparedSize DifferenceTest::decide(const Difference& difference) {
  ComparedSize size = difference.size;
  size.machine = std::exp(difference.machine_slower);
  // With no estimate of the noise, the minimum effect alone raises an alarm, and nothing is ruled
  // out.
  Estimate estimate{difference.change, difference.machine_slower, HUGE_VAL};
  if (difference.dof > 0) {
    const double dof = std::max(std::floor(difference.dof + 1e-9), 1.0);
    const auto [critical, is_new] = critical_.try_emplace(dof);
    if (is_new)
      critical->second = {t_upper_quantile(level_, dof), t_upper_quantile(rules_.miss_rate, dof)};
    const double error = std::sqrt(difference.variance);
    estimate.alarm_margin += critical->second.first * error;
    estimate.miss_margin = difference.machine_faster + critical->second.second * error;
  }
  size.decide(estimate, rules_.min_effect);
  return size;
}

}  // namespace lockstep
