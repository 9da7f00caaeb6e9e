#pragma once

#include <list>

#include "harness/results/results.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {

/// Loads each distinct target, so that any problem with one shows before the long work starts. If
/// `left_out` is given, a target that this machine cannot run gets a skipped result there instead
/// of causing an error.
std::list<ProcessRunner> load_targets(const std::vector<std::string>& spellings,
                                      const LaunchOptions& launch,
                                      std::vector<TargetResult>* left_out = nullptr);

/// A command calls this just before it launches ranks. If a launcher has started several copies of
/// Lockstep, only the first returns from it.
void prepare_to_launch(const LaunchOptions& launch);

/// Whether the declaration covers a call of any of these collectives, types and operators.
bool covers_any(const Lossy& lossy, const std::vector<Collective>& collectives,
                const std::vector<DType>& dtypes, const std::vector<Op>& ops);

/// Throws UsageError if the user gave --lossy, and it covers no combination of these.
void require_lossy_call(const LaunchOptions& launch, const std::vector<Collective>& collectives,
                        const std::vector<DType>& dtypes, const std::vector<Op>& ops);

}  // namespace lockstep
