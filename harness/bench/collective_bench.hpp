#pragma once

#include <deque>

#include "harness/bench/bench_target.hpp"
#include "harness/bench/machine_load.hpp"
#include "harness/bench/sweep_plan.hpp"

namespace lockstep {

/// Times every target at one world size. Each repetition has fresh workers, and within it the
/// targets take turns at each size. If this throws, `results` has what was measured until then.
void bench_collectives(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks,
                       std::size_t repetitions, MachineLoad& load, SpeedResults& results,
                       const BenchProgress& progress);

}  // namespace lockstep
