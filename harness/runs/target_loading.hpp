#pragma once

#include <list>

#include "harness/results/results.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {

struct LoadingRules {
  /// If this is given, a target whose launcher fails gets a result here instead of causing an
  /// error.
  std::vector<TargetResult>* left_out = nullptr;
  bool allow_skips = false;  ///< So does a target that this machine cannot run.
  /// It may refuse a target before anything is launched, since a launch can wait in a queue.
  std::function<void(const Target&)> require{};
  bool keeps_repeats = false;  ///< Whether a target that is named twice is loaded twice.
};

/// Loads each distinct target, so that any problem with one shows before the long work starts.
std::list<ProcessRunner> load_targets(const std::vector<std::string>& spellings,
                                      const LaunchOptions& launch, const LoadingRules& rules = {});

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
