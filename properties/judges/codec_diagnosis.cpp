#include "properties/judges/codec_diagnosis.hpp"

#include <cmath>

#include <fmt/core.h>

#include "properties/cases/lossy_cases.hpp"
#include "properties/judges/codec_experiments.hpp"
#include "properties/judges/codec_gain.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

using Finds = std::optional<Diagnosis>;

/// A wrong element with the inputs that it came from.
struct WrongElement {
  WrongElement(const Case& tried, const WrongOutput& wrong, const Sample& sample) {
    const Call& call = tried.calls[wrong.mismatch.moment.call];
    const Membership member(call.group, tried.ranks, wrong.world_rank);
    const Inputs all(call, wrong.mismatch.moment.repetition, member);
    const FloatFormat format(call.type.dtype);
    const Shape shape{call.collective, member.size, call.count};
    inputs = format.values(all.column(element_source(shape, member.rank, sample.element).index));
    sum = format.value(sample.bits) * (call.op == Op::avg ? member.size : 1);
    leader = static_cast<std::size_t>(
        std::ranges::max_element(inputs, {}, [](double value) { return std::abs(value); }) -
        inputs.begin());
    largest_input = power_of_two(all.exponent());
  }

  /// The result as a multiple of the largest of its inputs.
  double times_leader() const { return sum / inputs[leader]; }
  bool is_dominated() const {
    double all = 0;
    for (const double value : inputs) all += std::abs(value);
    return std::abs(inputs[leader]) > 0.75 * all;
  }

  std::vector<double> inputs;
  double sum;  ///< The result, before any division for an average.
  std::size_t leader;
  double largest_input;  ///< Of the whole call, roughly.
};

class CodecDiagnosis {
 public:
  CodecDiagnosis(const Case& tried, const WrongOutput& wrong, const Probe& probe)
      : wrong_(wrong),
        call_(tried.calls[wrong.mismatch.moment.call]),
        ranks_(tried.ranks),
        has_earlier_calls_(tried.executions() > 1),
        first_(tried, wrong, wrong.mismatch.samples[0]),
        experiments_(tried.ranks, call_, probe) {}

  Finds run() const {
    if (Finds found = try_earlier_scale()) return found;
    if (Finds found = try_each_rank()) return found;
    for (const auto& [failing, passing] :
         {std::pair{Family::positive, Family::negative}, {Family::negative, Family::positive}}) {
      if (!fails(failing) || !passes(passing)) continue;
      return Diagnosis{Cause::sign_dependent,
                       fmt::format("it fails on {} values, and passes on the same ones negated",
                                   name_of(failing))};
    }
    if (Finds found = try_odd_blocks()) return found;
    return call_.lossy->has_scale() ? try_magnitudes() : std::nullopt;
  }

 private:
  bool passes(Family family, double blocks = 2) const {
    return experiments_.clearly_passes(experiments_.call(family, blocks));
  }
  bool fails(Family family, double blocks = 2) const {
    return experiments_.clearly_fails(experiments_.call(family, blocks));
  }

  /// Negating the inputs changes the data but not the scales, which tells old scales from old data.
  Finds try_earlier_scale() const {
    if (!call_.lossy->may_have_scale()) return std::nullopt;
    const auto [min, max] = ordinary_exponents(*call_.lossy, ranks_);
    const auto in_turn = [&](int first, int second) {
      std::vector<Call> calls{experiments_.single_call(Family::positive, call_.count),
                              experiments_.single_call(Family::negative, call_.count)};
      calls[0].exponent = first;
      calls[1].exponent = second;
      experiments_.run(calls);  // The first time, it follows a call of some other magnitude.
      return experiments_.run(calls);
    };
    if (!in_turn(min, max).fails || !in_turn(max, max).passes) return std::nullopt;
    // A scale that only ever grows spoils all small calls from now on, but needs a larger one
    // first.
    if (!has_earlier_calls_ && !in_turn(min, min).passes) return std::nullopt;
    return Diagnosis{Cause::stale_scale,
                     "it passes while the calls have one magnitude, and fails when that changes: a "
                     "scale or an error is kept from an earlier call"};
  }

  /// Gives the dominant input of the wrong element to each rank in turn.
  Finds try_each_rank() const {
    if (call_.group != Group::world || ranks_ > 16 || !first_.is_dominated()) return std::nullopt;
    const Sample& place = wrong_.mismatch.samples[0];
    std::vector<int> missing;
    std::vector<int> doubled;
    bool is_right_for_some = false;
    for (int rotation = 0; rotation < ranks_; ++rotation) {
      Call rotated = call_;
      rotated.seed += wrong_.mismatch.moment.repetition;
      rotated.repeat = 1;
      rotated.graph = false;
      rotated.rotation = rotation;
      const auto result = experiments_.run({rotated});
      is_right_for_some = is_right_for_some || result.is_right_at(wrong_.world_rank, place.element);
      const Sample* same = result.wrong_sample(wrong_.world_rank, place.element);
      if (same == nullptr) continue;
      const WrongElement element(result.tried, *result.wrong, *same);
      // The element may be wrong only because it lacks one of the small inputs.
      if (std::abs(element.times_leader() - 1) < 0.25) {
        is_right_for_some = true;
        continue;
      }
      const bool is_missing = std::abs(element.times_leader()) < 0.25;
      if (!is_missing && !(std::abs(element.times_leader() - 2) < 0.25)) return std::nullopt;
      (is_missing ? missing : doubled).push_back(static_cast<int>(element.leader));
    }
    if (!is_right_for_some || missing.empty() == doubled.empty()) return std::nullopt;
    std::vector<int>& ranks = missing.empty() ? doubled : missing;
    std::ranges::sort(ranks);
    if (!holds_for_equal_ranks(ranks, missing.empty() ? 1 : -1)) return std::nullopt;
    const bool one = ranks.size() == 1;
    return Diagnosis{
        missing.empty() ? Cause::doubled_input : Cause::missing_input,
        fmt::format("the input{} of {} {} {}", one ? "" : "s", rank_list(ranks), one ? "is" : "are",
                    missing.empty() ? "counted twice" : "missing")};
  }

  /// A dominant input can also vanish because it is clipped. So on inputs of one size, the wrong
  /// element must still be the sum with these ranks' inputs added `extra` more times.
  bool holds_for_equal_ranks(const std::vector<int>& ranks, double extra) const {
    constexpr int tries = 24;
    const std::size_t element = wrong_.mismatch.samples[0].element;
    Call dense = experiments_.single_call(Family::dense, call_.count);
    for (int i = 0; i < tries; ++i, ++dense.seed) {
      const auto result = experiments_.run({dense});
      const OutputCheck check(dense, 0, {Group::world, ranks_, wrong_.world_rank});
      const Expectation right = check.expectation(element);
      const FloatFormat format(dense.type.dtype);
      double predicted = right.ideal();
      for (const int rank : ranks) {
        const Bits input =
            check.inputs().column(check.source_index(element))[static_cast<std::size_t>(rank)];
        predicted += extra * format.value(input) / (dense.op == Op::avg ? ranks_ : 1);
      }
      const bool must_fail = std::abs(predicted - right.ideal()) > 1.5 * right.width();
      if (must_fail && !result.fails) return false;
      const Sample* sample = result.wrong_sample(wrong_.world_rank, element);
      if (sample != nullptr && !(std::abs(format.value(sample->bits) - predicted) <= right.width()))
        return false;
    }
    return true;
  }

  Finds try_odd_blocks() const {
    if (!call_.lossy->may_have_scale() || !passes(Family::dense) || !passes(Family::positive) ||
        !passes(Family::dominant))
      return std::nullopt;
    if (fails(Family::constant)) {
      return Diagnosis{Cause::constant_block,
                       "it fails when all values of a block are equal, and passes when they vary"};
    }
    if (contains(first_.inputs, 0.0) && fails(Family::zeros)) {
      return Diagnosis{
          Cause::zero_block,
          "it fails on a block of zeros, whose scale is 0, and passes on other blocks"};
    }
    const bool has_short_block =
        call_.lossy->block > 1 && call_.count % experiments_.call(call_.family, 1).count != 0;
    if (has_short_block && fails(Family::positive, 2.5)) {
      return Diagnosis{Cause::short_block,
                       "it fails when a chunk ends in a short block, and passes on whole blocks"};
    }
    return std::nullopt;
  }

  Finds try_magnitudes() const {
    // Neither the size of all values, nor adding several large ones, may be what goes wrong.
    const auto [min, max] = ordinary_exponents(*call_.lossy, ranks_);
    Call level = experiments_.call(Family::level, 8);
    for (const int exponent : {min, max}) {
      level.exponent = exponent;
      if (!experiments_.clearly_passes(level)) return std::nullopt;
    }
    if (!passes(Family::constant)) return std::nullopt;
    if (only_shrinks(Family::dominant) || only_shrinks(Family::outliers)) {
      return Diagnosis{
          Cause::clipped_outlier,
          "it passes when every second value is a block's largest, and otherwise makes "
          "large values smaller: the scale does not cover the whole block"};
    }
    if (!fails(Family::stepped, 8)) return std::nullopt;
    return Diagnosis{Cause::wrong_scale,
                     "it passes when all blocks have the same largest magnitude, and fails when "
                     "they differ: some values get a scale that does not fit them"};
  }

  /// Whether the family fails again and again, and only with large values that come out too small.
  bool only_shrinks(Family family) const {
    constexpr int needed_failures = 8;
    Call call = experiments_.call(family, 32);
    int failures = 0;
    for (int i = 0; i < 2 * needed_failures && failures < needed_failures;
         ++i, call.seed += call.repeat) {
      const auto result = experiments_.run({call});
      if (!result.wrong) continue;
      ++failures;
      for (const Sample& sample : result.wrong->mismatch.samples) {
        const WrongElement element(result.tried, *result.wrong, sample);
        const bool is_large = std::abs(element.inputs[element.leader]) >= element.largest_input / 4;
        if (!is_large || !(element.times_leader() > -0.1 && element.times_leader() < 1))
          return false;
      }
    }
    return failures == needed_failures;
  }

  const WrongOutput& wrong_;
  const Call& call_;
  int ranks_;
  bool has_earlier_calls_;
  WrongElement first_;
  CodecExperiments experiments_;
};

/// Returns the last exponent that passes on the way from `passing` to `limit`. Each is tried, since
/// a subnormal scale may happen to work again further out.
int last_passing_exponent(const CodecExperiments& experiments, int passing, int limit) {
  Call call = experiments.call(Family::dominant);
  call.seed = 0;  // Both warnings about one target then give the same range.
  for (const int step = limit < passing ? -1 : 1; passing != limit; passing += step) {
    call.exponent = passing + step;
    if (experiments.run({call}).fails) break;
  }
  return passing;
}

}  // namespace

std::optional<Diagnosis> diagnose_codec(const Case& tried, const WrongOutput& wrong,
                                        const Probe& probe) {
  if (Finds found = diagnose_gain(tried, wrong, probe)) return found;
  return CodecDiagnosis(tried, wrong, probe).run();
}

void add_working_range(const Case& tried, Verdict& verdict, const Probe& probe) {
  for (Symptom& symptom : verdict.symptoms) {
    if (!is_about_range(symptom.cause)) continue;
    const Call& call = tried.calls[symptom.moment.call];
    const CodecExperiments experiments(tried.ranks, call, probe);
    if (!experiments.run(Family::dominant).passes) continue;
    const int ordinary = *experiments.call(Family::dominant).exponent;
    const Exponents limits = testable_exponents(call, tried.ranks);
    const auto end = [&](int limit) {
      const int exponent = last_passing_exponent(experiments, ordinary, limit);
      return fmt::format("2^{} ({:.2g}{})", exponent, power_of_two(exponent),
                         exponent == limit ? ", as far as was tried" : "");
    };
    symptom.notes.push_back(
        fmt::format("it works for blocks whose largest magnitude is from {} to {}", end(limits.min),
                    end(limits.max)));
  }
}

}  // namespace lockstep
