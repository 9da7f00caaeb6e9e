#pragma once

#include "harness/runs/outputs.hpp"
#include "harness/script/script_launch.hpp"

namespace lockstep {

/// The command line of `lockstep train SCRIPT.py`.
struct ScriptOptions {
  script::Job job{};
  /// How many times the gradient of one process the ranks' is meant to be.
  double gradient_scale = 1;
  bool allow_skips = false;
  LaunchOptions launch{};
  Outputs outputs{};
};

/// Runs a user's PyTorch script on its ranks, and holds it to one process. Returns the exit code.
int run_script(const ScriptOptions& options);

}  // namespace lockstep
