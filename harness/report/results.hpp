#pragma once

#include "collectives/gpu/gpus.hpp"
#include "properties/proof_check.hpp"

namespace lockstep {

enum class Standing : std::uint8_t { pass, fail, skipped };
const Spellings& spellings(Standing);

/// What a command found out about one target.
struct TargetResult {
  std::string target{};
  std::string library{};  ///< The MPI or NCCL that it ran on, if any.
  CheckReport report{};
  /// Why it has shown less than was asked; empty if it has not. Such a target never passes.
  std::string shortfall{};
  std::vector<std::string> stale_known_findings{};
  std::optional<ProofReport> proof{};  ///< Of a schedule. Its findings are in `report` too.
  Gpus gpus{};
  bool spread = false;  ///< Over several machines, each with such GPUs.

  /// With `strict`, warnings and stale known findings fail too.
  Standing standing(bool strict) const;
};

/// "on 8 NVIDIA H100", and from which world on the ranks had to share them. Empty for none.
std::string describe_gpus(const Gpus& gpus, int largest_world);

/// Whether a finding counts against its target.
bool fails(const Finding& finding, bool strict);

/// Users script against these.
enum ExitCode : int { exit_ok = 0, exit_violation = 1, exit_usage = 2, exit_could_not_run = 3 };

/// A violation outranks a target that could not run.
ExitCode exit_code(const std::vector<TargetResult>& results, bool strict);

}  // namespace lockstep
