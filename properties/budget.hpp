#pragma once

#include <cmath>

#include "properties/trials.hpp"

namespace lockstep {

/// Shares a check's limit among its passes. The limit is `--cases`, `--time`, or the time after
/// which a slow target is sampled.
class Budget {
 public:
  /// The totals of cases and seconds at which one part of the check has used up its share.
  struct Limit {
    std::size_t cases = SIZE_MAX;
    double seconds = HUGE_VAL;
  };
  /// Returns the passes that have not ended, including the present one.
  using PassesLeft = std::function<std::vector<CheckPass>()>;

  /// The first three must outlive it.
  Budget(const Scope& scope, const CheckReport& report, Trials& trials, PassesLeft passes_left)
      : scope_(scope), report_(report), trials_(trials), passes_left_(std::move(passes_left)) {}

  /// Returns the limit for this part of the present pass's share of what is left.
  Limit share_for(const CheckPass& pass, double part) const;
  /// Whether a check that samples has failed, and should now only complete its findings.
  bool is_out_of_time() const;

  // These two are only for a check that samples.
  /// Returns the time that is left for cases.
  double seconds_left() const;
  /// Whether that is less than the remaining passes need at the least.
  bool is_short() const;

 private:
  const Scope& scope_;
  const CheckReport& report_;
  Trials& trials_;
  PassesLeft passes_left_;
};

}  // namespace lockstep
