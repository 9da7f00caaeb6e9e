#include "properties/cases/thresholds.hpp"

#include <bit>

#include "properties/cases/case_builder.hpp"
#include "properties/cases/limits.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_thresholds_of_kinds = 8;
/// Between two changes of the kinds of message, this many changes of their number are looked for.
constexpr std::size_t max_thresholds_of_numbers = 2;

class ThresholdFinder {
 public:
  ThresholdFinder(const ThresholdSearch& search, const PatternAt& pattern_at)
      : search_(search), pattern_at_(pattern_at) {}

  std::vector<std::size_t> find() {
    // Below twice the step some chunks are empty, which the sweep covers count by count.
    const std::size_t first = on_step(search_.min_count + search_.step - 1) + 2 * search_.step;
    if (first >= search_.max_count || !at(first) || pattern_at_(first) != at(first)) return {};
    // Each power of two lies between two rungs, so that it can be guessed.
    for (std::size_t power = std::bit_ceil(first); power < search_.max_count; power *= 2)
      at(on_step(std::min(power + power / 2, search_.max_count)));
    std::set<std::size_t> starts{first};
    for (const std::size_t start : changes(first, &Pattern::kinds, max_thresholds_of_kinds))
      starts.insert(start);
    for (const std::size_t start : starts)
      changes(start, &Pattern::numbers, max_thresholds_of_numbers);
    return {found_.begin(), found_.end()};
  }

 private:
  using Part = std::uint64_t Pattern::*;

  std::size_t on_step(std::size_t count) const { return count / search_.step * search_.step; }

  const std::optional<Pattern>& at(std::size_t count) {
    if (!seen_.contains(count)) seen_[count] = pattern_at_(count);
    return seen_[count];
  }

  std::optional<bool> differ(std::size_t one, std::size_t other, Part part) {
    if (!at(one) || !at(other)) return std::nullopt;
    return (*at(one)).*part != (*at(other)).*part;
  }

  /// Returns the next count on the step whose pattern is known.
  std::optional<std::size_t> next_known(std::size_t count) const {
    for (auto known = seen_.upper_bound(count); known != seen_.end(); ++known) {
      if (known->second && known->first % search_.step == 0) return known->first;
    }
    return std::nullopt;
  }

  /// Walks up from `low`, and bisects wherever that part of the pattern changes. Returns the first
  /// count on the step after each change.
  std::vector<std::size_t> changes(std::size_t low, Part part, std::size_t most) {
    std::vector<std::size_t> steps;
    for (std::optional<std::size_t> high; steps.size() < most && (high = next_known(low));) {
      if (differ(low, *high, part) == true) {
        const auto changed = bisect(low, *high, search_.step, search_.guesses,
                                    [&](std::size_t count) { return differ(low, count, part); });
        if (changed) steps.push_back(*(high = changed));
        if (changed) add_if_it_lasts(*changed, part);
      }
      low = *high;
    }
    return steps;
  }

  /// A pattern that comes and goes with the count's remainder by some other number has no
  /// threshold.
  void add_if_it_lasts(std::size_t high, Part part) {
    const std::size_t step = search_.step;
    const std::size_t low = high - step;
    if (!refined_.insert(high).second || differ(low, high + step, part) == false ||
        differ(low - step, high, part) == false)
      return;
    const auto exact = bisect(low, high, search_.unit, search_.guesses,
                              [&](std::size_t count) { return differ(count - step, count, part); });
    if (exact) found_.insert(*exact);
  }

  const ThresholdSearch& search_;
  const PatternAt& pattern_at_;
  std::map<std::size_t, std::optional<Pattern>> seen_;
  std::set<std::size_t> refined_;
  std::set<std::size_t> found_;
};

class ThresholdCaseBuilder : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  void add_around(std::size_t threshold) {
    turn_to(supported_.collectives().at(0));
    const Call at = call(simplest(), threshold, false);
    const std::size_t unit = count_step(at, supported_.capabilities().limits);
    const bool is_large = at.bytes(supported_.world()) > mib;
    for (const std::size_t count : {threshold - unit, threshold, threshold + unit}) {
      const bool in_place = coin_flip();
      add(Stage::thresholds, call(simplest(), count, in_place));
      if (!is_large || count == threshold)
        add(Stage::thresholds, call(simplest(), count, !in_place));
    }
    if (at.bytes(supported_.world()) > 4 * mib) return;
    add_other_types(threshold, is_large);
    if (is_large) return;
    add(Stage::thresholds, call(simplest(), threshold, coin_flip(), Family::rounding));
    add(Stage::thresholds, call(simplest(), (threshold / world_ + 1) * world_, coin_flip()));
    // One algorithm may leave messages or scratch memory behind for the other.
    std::vector<Call> crossing;
    for (const std::size_t count :
         {threshold - unit, threshold, threshold - unit, threshold + unit})
      crossing.push_back(call(simplest(), count, at.seed % 2 == 0));
    add(Stage::thresholds, std::move(crossing), coin_flip(), true);
  }

 private:
  /// Tries one type of each other width, and each other operator. The threshold may go by elements
  /// or by bytes.
  void add_other_types(std::size_t threshold, bool is_large) {
    const std::size_t own_size = size_of(simplest().first.dtype);
    std::set<std::size_t> sizes{own_size};
    std::set<Op> ops{simplest().second};
    for (const Reduction& other : choices_) {
      const std::size_t size = size_of(other.first.dtype);
      if (ops.insert(other.second).second && !is_large)
        add(Stage::thresholds, call(other, threshold, coin_flip()));
      if (!sizes.insert(size).second) continue;
      const std::size_t same_bytes = (threshold * own_size + size - 1) / size;
      const std::size_t last_below = (threshold - 1) * own_size / size;
      for (const std::size_t count : std::set{threshold - 1, threshold, same_bytes - 1, same_bytes,
                                              last_below, last_below + 1})
        add(Stage::thresholds, call(other, count, coin_flip()));
    }
  }
};

}  // namespace

std::optional<std::size_t> bisect(
    std::size_t low, std::size_t high, std::size_t step, const std::vector<std::size_t>& guesses,
    const std::function<std::optional<bool>(std::size_t)>& has_changed) {
  // Code compares with "<" or with "<=", so a guess is tried with both of its neighbours.
  std::vector<std::size_t> likely;
  std::vector<std::size_t> all_guesses = guesses;
  all_guesses.push_back(std::bit_floor(high));
  for (const std::size_t guess : all_guesses)
    likely.insert(likely.end(),
                  {guess / step * step, (guess / step + 1) * step, (guess - 1) / step * step});
  while (high - low > step) {
    const auto guess =
        std::ranges::find_if(likely, [&](std::size_t one) { return one > low && one < high; });
    const std::size_t middle =
        guess != likely.end() ? *guess : low + (high - low) / step / 2 * step;
    const std::optional<bool> changed = has_changed(middle);
    if (!changed) return std::nullopt;
    (*changed ? high : low) = middle;
  }
  return high;
}

std::vector<std::size_t> find_thresholds(const ThresholdSearch& search,
                                         const PatternAt& pattern_at) {
  return ThresholdFinder(search, pattern_at).find();
}

std::vector<PlannedCase> threshold_cases(const SupportedCases& supported, std::size_t threshold) {
  ThresholdCaseBuilder builder(supported, 10 | threshold << 8);
  builder.add_around(threshold);
  return builder.take();
}

}  // namespace lockstep
