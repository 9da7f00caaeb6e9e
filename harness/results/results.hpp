#pragma once

#include "collectives/backends/gpu/gpus.hpp"
#include "properties/proof_check.hpp"

namespace lockstep {

/// The verdict on a target, a sweep or a comparison.
enum class Status : std::uint8_t { pass, fail, skipped };
const Spellings& spellings(Status);

/// The flags that follow the file name in a finding's replay command, quoted for a shell.
struct ReplayFlags {
  std::string typed{};  ///< The form for the console, with the values of --env written out.
  /// The form for files. A value of --env may be a secret, so this form takes it from the shell
  /// variable of the same name.
  std::string stored{};
};

/// What a command found out about one target.
struct TargetResult {
  std::string target{};
  std::string library{};  ///< The MPI or NCCL library that the target ran on, if any.
  CheckReport report{};
  /// Why the run stopped early, or empty if it finished. A target that stopped early never passes.
  std::string incomplete_reason{};
  /// The known findings that were looked for and no longer occur.
  std::vector<std::string> stale_known_findings{};
  /// The prover's report, if the target is a schedule. Its findings are in `report` too.
  std::optional<ProofReport> proof{};
  Gpus gpus{};
  /// Whether the ranks ran on several machines. `gpus` then describes one machine.
  bool multi_node = false;
  /// What was not tried because of the target's limits, each described in a few words.
  std::vector<std::string> left_out{};
  std::optional<Lossy> lossy{};  ///< The compression that it was held to.
  /// What the command line asked for but no case judged, each described in a few words.
  std::vector<std::string> unjudged{};
  bool skips_allowed = false;  ///< Whether the target may pass even though `unjudged` is not empty.
  ReplayFlags replay_flags{};

  /// With `strict`, warnings and stale known findings fail too.
  Status status(bool strict) const;
  /// Returns what was measured of its compression. That is nothing if it was wrong, since only the
  /// right results are measured.
  Qualities quality() const;
  /// Says why the run stopped early, or else what was not judged. The text is empty if everything
  /// that was asked for was done.
  std::string describe_gaps() const;
};

/// Returns text such as "on 8 x NVIDIA H100", and adds the world size from which ranks had to share
/// a GPU. The text is empty if no GPU was used.
std::string describe_gpus(const Gpus& gpus, int largest_world);

/// Whether a finding counts against its target.
bool fails(const Finding& finding, bool strict);

/// The program's exit codes. Users' scripts depend on them, so they must not change.
enum ExitCode : int { exit_ok = 0, exit_violation = 1, exit_usage = 2, exit_could_not_run = 3 };

/// Returns the exit code for a whole run. If one target fails and another could not run, the
/// failure decides.
ExitCode exit_code(const std::vector<TargetResult>& results, bool strict);

}  // namespace lockstep
