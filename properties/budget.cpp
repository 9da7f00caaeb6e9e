#include "properties/budget.hpp"

namespace lockstep {
namespace {

// These apply to a check with `Scope::seconds_before_sampling`.
/// A pass may take this many times its share, since most passes of most targets need less.
constexpr double overdraft = 1.6;
/// It may also take an eighth of what is left, within these limits.
constexpr double least_seconds_for_a_pass = 0.3;
constexpr double usual_seconds_for_a_pass = 2;
/// A launch counts for no more than this, so that a slow launcher or a slow first call does not
/// take all the time.
constexpr double max_seconds_for_a_launch = 0.6;
constexpr double usual_seconds_for_a_launch = 0.3;
/// A check that has failed takes its short cuts this much sooner, to leave time for its findings.
constexpr double share_after_failing = 0.8;

}  // namespace

Budget::Limit Budget::share_for(const CheckPass& pass, double part) const {
  double weight_left = 0;
  for (const CheckPass& left : passes_left_()) weight_left += left.weight();
  const double share = part * pass.weight() / weight_left;
  const double spent = trials_.seconds_spent();
  Limit limit;
  if (scope_.cases) {
    const auto cases_left =
        static_cast<double>(*scope_.cases - std::min(report_.cases, *scope_.cases));
    limit.cases = report_.cases + static_cast<std::size_t>(share * cases_left);
  }
  if (scope_.seconds) limit.seconds = spent + share * (*scope_.seconds - spent);
  if (scope_.seconds_before_sampling) {
    const double left = is_out_of_time() ? 0 : seconds_left();
    const double least = std::clamp(left / 8, least_seconds_for_a_pass, usual_seconds_for_a_pass);
    limit.seconds = spent + std::max(std::min(overdraft * share, part) * left, part * least);
  }
  return limit;
}

bool Budget::is_out_of_time() const {
  return scope_.seconds_before_sampling && trials_.findings().has_failed() &&
         trials_.wall_seconds() > share_after_failing * *scope_.seconds_before_sampling;
}

double Budget::seconds_left() const {
  const double working = trials_.working_seconds();
  const double launches =
      std::min(trials_.wall_seconds() - working,
               max_seconds_for_a_launch * static_cast<double>(trials_.launches()));
  const double to_come = usual_seconds_for_a_launch * static_cast<double>(passes_left_().size());
  return *scope_.seconds_before_sampling - working - launches - to_come;
}

bool Budget::is_short() const {
  return seconds_left() < least_seconds_for_a_pass * static_cast<double>(passes_left_().size());
}

}  // namespace lockstep
