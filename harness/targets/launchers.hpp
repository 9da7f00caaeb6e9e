#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// The environment variables that one kind of launcher or scheduler sets for the processes that it
/// starts. A name is empty where it has no such variable.
struct LauncherVariables {
  std::string rank{};
  std::string world{};
  std::string local_world{};  ///< Holds the number of ranks on this machine.
  std::string nodes{};        ///< Holds the number of machines in the launch.
  /// Whether srun may set these too. A single task of srun is how a shell or a job script is
  /// started, so these variables do not prove that Lockstep itself was launched as a rank.
  bool set_by_srun = false;
  /// The prefixes of the variables that tie a process to one launch. A new launch must not see
  /// them.
  std::vector<std::string> launch_prefixes{};
  /// The prefix of the variables from which mpiexec learns the nodes of a scheduler's allocation.
  std::string allocation_prefix{};
};

/// All launchers that Lockstep knows, with the innermost first. The order matters because they
/// nest: under mpirun in a Slurm job, Slurm's rank numbers mpirun's daemons and not the ranks.
const std::vector<LauncherVariables>& known_launchers();

/// Slurm's row of that table.
const LauncherVariables& slurm_variables();

}  // namespace lockstep
