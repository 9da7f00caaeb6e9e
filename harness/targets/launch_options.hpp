#pragma once

#include "collectives/core/call_limits.hpp"
#include "collectives/core/function_options.hpp"
#include "collectives/types/lossy.hpp"
#include "harness/targets/target.hpp"

namespace lockstep {

/// The user's choices about how workers are started and watched.
struct LaunchOptions {
  std::string mpi{};  ///< The MPI flavour, or empty for the default.
  /// The user's launch command, with {ranks} in it. If it is empty, Lockstep chooses the command.
  std::string launcher{};
  std::string hostfile{};
  std::string python{};  ///< The user's interpreter, or empty for the python3 on the PATH.
  /// The address at which ranks on other machines reach this one.
  std::string control_address{};
  /// The seconds allowed for all ranks to start, and again for their first call.
  double launch_timeout = 60;
  std::vector<Setting> mca{};
  std::vector<Setting> environment{};
  /// A case hangs if no rank finishes a call or a step for this many seconds.
  double timeout = 5;
  bool timeout_given = false;
  FunctionOptions function{};
  /// What the user says that the target requires, besides what it declares itself.
  CallLimits limits{};
  /// These two take the place of what the target itself declares about its compression.
  std::optional<Lossy> lossy{};
  int roundings = 0;
  /// Set for a benchmark. Ranks then spin while they wait, provided that each has a core.
  bool timed = false;
  bool pinned = false;   ///< In a benchmark, each rank is pinned to its own core.
  bool verbose = false;  ///< Show what the workers print.

  bool has_launcher() const { return !launcher.empty() || !hostfile.empty(); }
};

/// Returns every variable in this process's environment.
std::vector<Setting> inherited_settings();

}  // namespace lockstep
