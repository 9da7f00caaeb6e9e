#include "harness/compare/side_by_side.hpp"

#include <cmath>

namespace lockstep {
namespace {

/// The mixture is tuned for changes of about twice the scatter of one round. Any value is valid.
constexpr double mixture_precision = 0.25;

/// Returns how far the true mean may lie from `sample` on one side, except with a chance of `level`
/// over all looks. It is infinite until there are enough rounds.
double margin_of(const TrimmedMean& sample, double level) {
  const auto n = static_cast<double>(sample.kept);
  const double weight = n + mixture_precision;
  const double both_sides = 2 * level;
  const double root = std::pow(both_sides * both_sides * mixture_precision / weight, 1 / n);
  const double room = root * weight - mixture_precision;
  if (room <= 0) return HUGE_VAL;
  return std::sqrt(sample.variance * (n - 1) * weight * (1 - root) / room);
}

ComparedSize decide_rounds(const std::vector<PairedTimes>& rounds, double level,
                           const ComparisonRules& rules) {
  std::vector<double> ratios(rounds.size());
  std::ranges::transform(rounds, ratios.begin(), &PairedTimes::ratio);
  const PairedTimes typical = median_pair(rounds);
  ComparedSize size{.baseline_seconds = typical.old_seconds,
                    .seconds = typical.new_seconds,
                    .baselines = rounds.size(),
                    .noise_from = NoiseSource::repetitions};
  const TrimmedMean change = trimmed_mean(logarithms(ratios));
  // Two builds of the same code differ a little, by where their loops happen to lie. So an alarm
  // needs a slowdown that is certainly more than a third of the minimum effect.
  size.decide({change.mean, margin_of(change, level) + std::log1p(rules.min_effect / 3),
               margin_of(change, rules.miss_rate)},
              rules.min_effect);
  return size;
}

/// Returns the geometric means over the sizes, for each round that has timed all of them. Their
/// ratio is trimmed, since a few disturbed sizes would otherwise drown the others. A slowdown of
/// only those sizes is for their own tests to find.
std::vector<PairedTimes> rounds_of_whole(const std::vector<const PairedSize*>& sizes) {
  std::vector<PairedTimes> rounds;
  for (const auto& [round, unused] : sizes[0]->by_round) {
    std::vector<double> ratios;
    std::vector<double> old_times;
    for (const PairedSize* size : sizes) {
      const auto times = size->by_round.find(round);
      if (times == size->by_round.end()) break;
      ratios.push_back(times->second.ratio());
      old_times.push_back(times->second.old_seconds);
    }
    if (ratios.size() < sizes.size()) continue;
    const double old_seconds = geometric_mean(old_times);
    rounds.push_back({old_seconds * std::exp(trimmed_mean(logarithms(ratios)).mean), old_seconds});
  }
  return rounds;
}

}  // namespace

PairedTimes median_pair(std::vector<PairedTimes> pairs) {
  std::ranges::sort(pairs, {}, &PairedTimes::ratio);
  const PairedTimes& low = pairs.at((pairs.size() - 1) / 2);
  const PairedTimes& high = pairs[pairs.size() / 2];
  return {std::sqrt(low.new_seconds * high.new_seconds),
          std::sqrt(low.old_seconds * high.old_seconds)};
}

ComparedRun compare_side_by_side(const std::vector<PairedSize>& sizes, const TestLevels& levels,
                                 const ComparisonRules& rules) {
  ComparedRun run;
  std::vector<const PairedSize*> in_whole;
  for (const PairedSize& size : sizes) {
    if (size.by_round.empty()) continue;
    if (size.is_in_whole) in_whole.push_back(&size);
    std::vector<PairedTimes> rounds;
    for (const auto& [round, times] : size.by_round) rounds.push_back(times);
    ComparedSize& compared = run.sizes.emplace_back(decide_rounds(rounds, levels.size, rules));
    compared.bytes = size.bytes;
    compared.in_place = size.in_place;
  }
  const auto rounds = in_whole.size() > 1 ? rounds_of_whole(in_whole) : std::vector<PairedTimes>();
  if (rounds.empty()) return run;
  run.whole = decide_rounds(rounds, levels.sweep, rules);
  run.sizes_in_whole = in_whole.size();
  return run;
}

bool is_decided(const ComparedSize& size, const ComparisonRules& rules) {
  return size.change == Change::slower ||
         size.at_most < std::min(rules.min_effect, rules.resolution());
}

}  // namespace lockstep
