#pragma once

#include "harness/output/text/console.hpp"
#include "harness/results/results.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {

/// Throws UsageError if the target is a black box, which has no schedule.
void require_schedule(const ProcessRunner& runner);
/// Returns the world size that a schedule file is written for, or nothing for any other target.
std::optional<int> schedule_file_world(const ProcessRunner& runner);

/// Proves the target, and replaces the result's report with the proof's. If it throws, the result
/// holds what was found until then.
void prove_target(ProcessRunner& runner, const ProofScope& scope, TargetResult& result,
                  Console& console);

}  // namespace lockstep
