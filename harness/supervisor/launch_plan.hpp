#pragma once

#include "harness/control/messages.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

struct LaunchPlan {
  std::vector<std::string> command{};
  int copies = 1;
  std::vector<Setting> environment{};
  bool leaves_allocation = false;  ///< It must not see a scheduler, or it would use other nodes.
  int grace_milliseconds = 0;      ///< For the command to end by itself.
};

/// A monitored launch writes its counts to traffic.RANK.prof in the assignment's folder.
LaunchPlan plan_launch(Assignment assignment, const LaunchOptions& options, bool monitored);

/// Splits as a shell would, with quotes and backslashes, but expands nothing.
std::vector<std::string> split_command(std::string_view command);

}  // namespace lockstep
