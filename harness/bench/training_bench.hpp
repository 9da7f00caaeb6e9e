#pragma once

#include <deque>

#include "harness/bench/bench_target.hpp"
#include "harness/bench/machine_load.hpp"

namespace lockstep {

struct TrainingPlan {
  Strategy strategy = Strategy::ddp;
  std::size_t rows_per_rank = 16;
  std::uint64_t seed = 1;
};

/// Measures weak and strong scaling over `worlds`, which ascend from 1. At the largest world it
/// also measures a step without overlap, several bucket sizes and gradient accumulation. Each
/// setting is checked against training in one process before it is timed.
void bench_training(std::deque<BenchTarget>& bench_targets, const TrainingPlan& plan,
                    const std::vector<int>& worlds, std::size_t repetitions, MachineLoad& load,
                    SpeedResults& results, const BenchProgress& progress);

}  // namespace lockstep
