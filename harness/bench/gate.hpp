#pragma once

#include "harness/bench/collective_bench.hpp"
#include "harness/compare/comparison.hpp"

namespace lockstep {

/// How long the gate may go on at one world size.
struct GateBudget {
  double seconds = 0;
  std::size_t rounds = SIZE_MAX;
  /// The number of world sizes that share the chance of a false alarm.
  std::size_t worlds = 1;
};

/// Times a new target and an old one in turn, until every size and every sweep is decided or the
/// budget is spent. Each size is timed and checked at least once, however long that takes. If this
/// throws, `results` and `comparison` have what was measured until then.
void bench_against(std::deque<BenchTarget>& new_and_old, const SweepPlan& plan, int ranks,
                   const GateBudget& budget, MachineLoad& load, SpeedResults& results,
                   Comparison& comparison, const BenchProgress& progress);

}  // namespace lockstep
