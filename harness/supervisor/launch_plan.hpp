#pragma once

#include "harness/control/messages.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

/// The command that the keeper is to run for one launch.
struct LaunchPlan {
  std::vector<std::string> command{};
  int copies = 1;
  std::vector<Setting> environment{};
  /// The scheduler's variables are hidden from the command, because mpiexec would otherwise use the
  /// allocation's other nodes.
  bool hides_allocation = false;
  /// How long the command may take to end by itself before it is killed.
  int grace_milliseconds = 0;
};

/// In a monitored launch, Open MPI writes its message counts to traffic.RANK.prof in the
/// assignment's folder.
LaunchPlan plan_launch(Assignment assignment, const LaunchOptions& options, bool monitored);

/// Splits a command into words as a shell would, honouring quotes and backslashes, but expands
/// nothing.
std::vector<std::string> split_command(std::string_view command);

}  // namespace lockstep
