#pragma once

#include "harness/runs/outputs.hpp"
#include "harness/targets/launch_options.hpp"
#include "properties/check.hpp"

namespace lockstep {

/// The command line of `lockstep check`.
struct CheckOptions {
  std::vector<std::string> targets{};
  Scope scope{};
  bool dtypes_given = false;
  bool collectives_given = false;
  bool no_training = false;
  bool allow_skips = false;
  bool require_gpu = false;
  std::optional<int> ranks_per_node{};
  LaunchOptions launch{};
  Outputs outputs{};
  std::string case_folder = "lockstep-out";
  std::string known{};
  std::string write_known{};
};

/// Proves and tests each target, reports the findings and saves their cases. Returns the exit code.
int run_check(CheckOptions options);

}  // namespace lockstep
