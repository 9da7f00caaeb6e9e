#include "harness/compare/side_by_side.hpp"

#include <cmath>

namespace lockstep {
namespace {

/// The mixture is tuned for changes of about twice the scatter of one round. Any value is valid.
constexpr double mixture_precision = 0.25;
/// The part of the chance of a false alarm that the test of mean times gets.
constexpr double share_for_means = 0.1;
/// Nothing is ruled out on fewer pairs of turns. If every fourth turn stalls, this many include two
/// stalls with a chance of 99.7%. A single one might not lift the mean by the minimum effect.
constexpr std::size_t min_pairs_to_rule_out = 28;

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

/// Returns the logarithm of each pair's ratio.
std::vector<double> log_ratios(const std::vector<PairedTimes>& pairs) {
  std::vector<double> ratios(pairs.size());
  std::ranges::transform(pairs, ratios.begin(), &PairedTimes::ratio);
  return logarithms(ratios);
}

std::vector<PairedTimes> times_of(const std::vector<RoundTimes>& rounds,
                                  PairedTimes RoundTimes::*kind) {
  std::vector<PairedTimes> times(rounds.size());
  std::ranges::transform(rounds, times.begin(), kind);
  return times;
}

/// Returns the geometric mean of the old times, and a new time that differs from it by `change`.
PairedTimes pair_with_change(const std::vector<PairedTimes>& pairs, double change) {
  std::vector<double> old_times(pairs.size());
  std::ranges::transform(pairs, old_times.begin(), &PairedTimes::old_seconds);
  const double old_seconds = geometric_mean(old_times);
  return {old_seconds * std::exp(change), old_seconds};
}

ComparedSize decide_rounds(const std::vector<RoundTimes>& rounds, double level,
                           const ComparisonRules& rules) {
  const std::vector<PairedTimes> typical = times_of(rounds, &RoundTimes::typical);
  const std::vector<PairedTimes> means = times_of(rounds, &RoundTimes::mean);
  const TrimmedMean typical_change = trimmed_mean(log_ratios(typical));
  const TrimmedMean mean_change = trimmed_mean(log_ratios(means), 0);
  std::size_t pairs = 0;
  for (const RoundTimes& round : rounds) pairs += round.pairs;
  const auto decide = [&](const PairedTimes& shown, const TrimmedMean& change, double share) {
    ComparedSize size{.baseline_seconds = shown.old_seconds,
                      .seconds = shown.new_seconds,
                      .baselines = rounds.size(),
                      .noise_from = NoiseSource::repetitions};
    // Two builds of the same code differ a little, by where their loops happen to lie. So an alarm
    // needs a slowdown that is certainly more than a third of the minimum effect.
    const double alarm_margin = margin_of(change, share * level) + std::log1p(rules.min_effect / 3);
    // A slowdown that the mean times show, however uncertainly, is not ruled out.
    const double miss_margin =
        pairs < min_pairs_to_rule_out
            ? HUGE_VAL
            : std::max(margin_of(change, rules.miss_rate), mean_change.mean - change.mean);
    size.decide({change.mean, alarm_margin, miss_margin}, rules.min_effect);
    return size;
  };
  const ComparedSize by_typical = decide(median_pair(typical), typical_change, 1 - share_for_means);
  ComparedSize by_mean =
      decide(pair_with_change(means, mean_change.mean), mean_change, share_for_means);
  by_mean.by_mean = true;
  return by_typical.change != Change::slower && by_mean.change == Change::slower ? by_mean
                                                                                 : by_typical;
}

/// Returns the geometric means over the sizes, for each round that has timed all of them. The ratio
/// of typical times is trimmed, since a few disturbed sizes would otherwise drown the others. A
/// slowdown of only those sizes is for their own tests to find.
std::vector<RoundTimes> rounds_of_whole(const std::vector<const PairedSize*>& sizes) {
  std::vector<RoundTimes> rounds;
  for (const auto& [round, unused] : sizes[0]->by_round) {
    std::vector<RoundTimes> by_size;
    for (const PairedSize* size : sizes) {
      if (size->by_round.contains(round)) by_size.push_back(size->by_round.at(round));
    }
    if (by_size.size() < sizes.size()) continue;
    const std::vector<PairedTimes> typical = times_of(by_size, &RoundTimes::typical);
    const std::vector<PairedTimes> means = times_of(by_size, &RoundTimes::mean);
    rounds.push_back({pair_with_change(typical, trimmed_mean(log_ratios(typical)).mean),
                      pair_with_change(means, mean(log_ratios(means))),
                      std::ranges::min(by_size, {}, &RoundTimes::pairs).pairs});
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

RoundTimes RoundTimes::of(const std::vector<PairedTimes>& pairs) {
  RoundTimes round{.typical = median_pair(pairs), .pairs = pairs.size()};
  for (const PairedTimes& pair : pairs) {
    round.mean.new_seconds += pair.new_seconds / static_cast<double>(pairs.size());
    round.mean.old_seconds += pair.old_seconds / static_cast<double>(pairs.size());
  }
  return round;
}

ComparedRun compare_side_by_side(const std::vector<PairedSize>& sizes, const TestLevels& levels,
                                 const ComparisonRules& rules) {
  ComparedRun run;
  std::vector<const PairedSize*> in_whole;
  for (const PairedSize& size : sizes) {
    if (size.by_round.empty()) continue;
    if (size.is_in_whole) in_whole.push_back(&size);
    std::vector<RoundTimes> rounds;
    for (const auto& [round, times] : size.by_round) rounds.push_back(times);
    ComparedSize& compared = run.sizes.emplace_back(decide_rounds(rounds, levels.size, rules));
    compared.bytes = size.bytes;
    compared.in_place = size.in_place;
  }
  const auto rounds = in_whole.size() > 1 ? rounds_of_whole(in_whole) : std::vector<RoundTimes>();
  if (rounds.empty()) return run;
  run.whole = decide_rounds(rounds, levels.sweep, rules);
  run.sizes_in_whole = in_whole.size();
  return run;
}

std::vector<bool> sizes_still_wanted(const std::vector<PairedSize>& sizes, const ComparedRun& run,
                                     const ComparisonRules& rules) {
  const auto is_decided = [&](const ComparedSize& size) {
    return size.change == Change::slower ||
           size.at_most < std::min(rules.min_effect, rules.resolution());
  };
  const bool needs_whole = run.whole && !is_decided(*run.whole);
  std::vector<bool> wanted(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i)
    wanted[i] = !is_decided(run.sizes[i]) || (needs_whole && sizes[i].is_in_whole);
  return wanted;
}

}  // namespace lockstep
