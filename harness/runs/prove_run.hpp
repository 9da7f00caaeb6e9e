#pragma once

#include "harness/runs/outputs.hpp"
#include "harness/targets/launch_options.hpp"
#include "properties/proof_check.hpp"

namespace lockstep {

/// Without --ranks, a proof covers every world from 1 up to these.
constexpr int default_proved_worlds = 64;
constexpr int default_proved_kernel_worlds = 8;

/// The command line of `lockstep prove`.
struct ProveOptions {
  std::vector<std::string> targets{};
  ProofScope scope{};
  std::optional<int> ranks_per_node{};
  LaunchOptions launch{};
  Outputs outputs{};
  std::string known{};
  NamedByUser named{};
  bool allow_skips = false;
};

/// Proves each schedule or kernel, and reports what was proved. Returns the exit code.
int run_prove(ProveOptions options);

}  // namespace lockstep
