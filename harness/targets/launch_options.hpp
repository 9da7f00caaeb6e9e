#pragma once

#include "harness/targets/target.hpp"

namespace lockstep {

/// How the user wants workers run.
struct LaunchOptions {
  std::string mpi{};       ///< The flavour; empty for the default.
  std::string launcher{};  ///< A command with {ranks} in it; empty for our own.
  std::string hostfile{};
  std::string control_address{};  ///< Of this machine, for ranks on others.
  double launch_timeout = 60;     ///< For all ranks to start, and again for their first call.
  std::vector<Setting> mca{};
  std::vector<Setting> environment{};
  double timeout = 5;  ///< Seconds in which no rank finishes a call or step.
  bool timeout_given = false;
  bool wide_count = false;
  bool timed = false;    ///< For a benchmark: ranks that have a core each spin as they wait.
  bool pinned = false;   ///< And each keeps to its core.
  bool verbose = false;  ///< Pass on what the workers print.

  bool has_launcher() const { return !launcher.empty() || !hostfile.empty(); }
};

/// This process's environment.
std::vector<Setting> inherited_settings();

}  // namespace lockstep
