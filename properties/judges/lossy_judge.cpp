#include "properties/judges/lossy_judge.hpp"

#include <fmt/core.h>

#include "properties/cases/lossy_cases.hpp"

namespace lockstep {
namespace {

/// Chance gives a fair rounding a bias of about 0.02, and rounding to nearest gives coarse formats
/// up to 0.1. One truncation gives 0.87.
constexpr double max_fair_bias = 0.3;
/// Errors that are this far within their bound do not come from rounding to the declared format.
constexpr double negligible_share = 0.01;

}  // namespace

Diagnosis judge_magnitude(const Call& call, int world, double got, double ideal) {
  // So far out, a scale that has run out of range loses the whole value. A near miss is some other
  // fault, which happened to show here.
  constexpr int far_out = 40;
  const bool is_near_miss = got / ideal > 0.5 && got / ideal < 2;
  if (call.exponent && !(std::abs(*call.exponent) > far_out && is_near_miss)) {
    const Exponents ordinary = ordinary_exponents(*call.lossy, world);
    if (*call.exponent < ordinary.min)
      return {Cause::values_too_small, "values this small are beyond the target's scale"};
    if (*call.exponent > ordinary.max)
      return {Cause::values_too_large, "values this large are beyond the target's scale"};
  }
  return {Cause::wrong_value, ""};
}

void judge_errors(const Case& tried, const Outcome& outcome, Verdict& verdict) {
  for (const auto& seen : outcome.ranks) {
    if (!seen->errors.empty()) verdict.errors.resize(tried.calls.size());
    for (std::size_t i = 0; i < seen->errors.size(); ++i) verdict.errors[i] += seen->errors[i];
  }
  for (std::size_t i = 0; i < verdict.errors.size() && verdict.symptoms.empty(); ++i) {
    const ErrorSums& errors = verdict.errors[i];
    if (!measures_bias(tried.calls[i]) || errors.worst_share < negligible_share) continue;
    const bool is_one_way = std::abs(errors.bias()) > std::abs(errors.bias_toward_zero());
    const double bias = is_one_way ? errors.bias() : errors.bias_toward_zero();
    if (std::abs(bias) <= max_fair_bias) continue;
    const char* direction = is_one_way ? (bias > 0 ? "upward" : "downward")
                            : bias > 0 ? "toward zero"
                                       : "away from zero";
    verdict.symptoms.push_back(
        {.cause = Cause::biased_rounding,
         .message = fmt::format("the rounding is biased {}: the mean error is {:.2f} of its RMS",
                                direction, std::abs(bias)),
         .severity = Severity::warning,
         .moment = {i, tried.calls[i].repeat - 1},
         .notes = {"each error is within the bound, but they add up over a run instead of "
                   "cancelling"}});
  }
}

}  // namespace lockstep
