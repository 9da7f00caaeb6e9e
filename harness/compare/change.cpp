#include "harness/compare/change.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep {

double ComparisonRules::level_for_a_size(std::size_t sizes) const {
  return 0.75 * false_alarm_rate / static_cast<double>(sizes);
}

double ComparisonRules::level_for_a_sweep(std::size_t sweeps) const {
  return 0.25 * false_alarm_rate / static_cast<double>(sweeps);
}

const Spellings& spellings(Change /*change*/) {
  static const Spellings known{"change", {"same", "slower", "faster", "unclear"}};
  return known;
}

const Spellings& spellings(NoiseSource /*source*/) {
  static const Spellings known{"source of noise",
                               {"baselines", "repetitions", "neighbouring sizes", "none"}};
  return known;
}

void ComparedSize::decide(const Estimate& estimate, double min_effect) {
  slowdown = std::expm1(estimate.change);
  detectable = std::max(min_effect, std::expm1(estimate.alarm_margin));
  at_most = std::expm1(estimate.change + estimate.miss_margin);
  // The tolerance lets a slowdown of exactly the minimum effect count despite rounding.
  if (slowdown > 0 && slowdown >= detectable - 1e-9) {
    change = Change::slower;
  } else if (at_most < 0 && std::expm1(-estimate.change) > detectable) {
    change = Change::faster;
  } else {
    change = at_most < min_effect ? Change::same : Change::unclear;
  }
}

}  // namespace lockstep
