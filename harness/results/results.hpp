#pragma once

#include "collectives/backends/gpu/gpus.hpp"
#include "properties/proof_check.hpp"

namespace lockstep {

enum class Status : std::uint8_t { pass, fail, skipped };
const Spellings& spellings(Status);

/// What follows the file in the command that replays a finding, quoted for a shell.
struct ReplayFlags {
  std::string typed{};
  std::string stored{};  ///< With each value of --env taken from the shell's variable of that name.
};

/// What a command found out about one target.
struct TargetResult {
  std::string target{};
  std::string library{};  ///< The MPI or NCCL that it ran on, if any.
  CheckReport report{};
  /// The trouble that cut its run short; empty if there was none. Such a target never passes.
  std::string incomplete_reason{};
  std::vector<std::string> stale_known_findings{};
  std::optional<ProofReport> proof{};  ///< Of a schedule. Its findings are in `report` too.
  Gpus gpus{};
  bool spread = false;  ///< Over several machines, each with such GPUs.
  /// What the command line named and no case judged, each in a few words.
  std::vector<std::string> unjudged{};
  bool skips_allowed = false;  ///< It may pass in spite of those.
  ReplayFlags replay_flags{};

  /// With `strict`, warnings and stale known findings fail too.
  Status status(bool strict) const;
  /// The shortfall, and what was not judged, as a sentence. Empty if all that was asked was done.
  std::string describe_gaps() const;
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
