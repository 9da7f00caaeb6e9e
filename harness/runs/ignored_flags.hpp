#pragma once

#include "harness/runs/bench_run.hpp"

namespace lockstep {

/// Returns a warning for each flag of nccl-tests that does not do here what it does there.
std::vector<std::string> warnings_about_flags(const BenchOptions& options,
                                              const std::deque<BenchTarget>& bench_targets);

}  // namespace lockstep
