#pragma once

#include "harness/output/text/console.hpp"
#include "harness/results/results.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {

/// Throws UsageError for a black box.
void require_schedule(const ProcessRunner& runner);
/// The one world that a schedule file is written for.
std::optional<int> own_world(const ProcessRunner& runner);

/// Makes the proof the whole of the result. If it throws, the result holds what was found so far.
void prove_target(ProcessRunner& runner, const ProofScope& scope, TargetResult& result,
                  Console& console);

}  // namespace lockstep
