#pragma once

#include "harness/runs/outputs.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

/// The command line of `lockstep replay`.
struct ReplayOptions {
  std::string path{};
  std::string target{};  ///< If this is set, it replaces the saved target.
  LaunchOptions launch{};
  Outputs outputs{};
};

/// Runs or proves a saved case again. Returns the exit code.
int run_replay(const ReplayOptions& options);

}  // namespace lockstep
