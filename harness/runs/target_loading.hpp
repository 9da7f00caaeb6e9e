#pragma once

#include <list>

#include "harness/results/results.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {

/// Loads each spelling once, so that all that can be wrong with one shows before any long work.
/// With `left_out`, a target that this machine cannot run gets a result there, and is no error.
std::list<ProcessRunner> load_targets(const std::vector<std::string>& spellings,
                                      const LaunchOptions& launch,
                                      std::vector<TargetResult>* left_out = nullptr);

/// The last step before a command launches ranks. Under a launcher, only one copy gets past it.
void prepare_to_launch(const LaunchOptions& launch);

}  // namespace lockstep
