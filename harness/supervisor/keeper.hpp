#pragma once

#include <poll.h>

#include "collectives/support/files.hpp"
#include "harness/supervisor/launch_plan.hpp"

namespace lockstep {

/// The supervisor's handle on a keeper process, which runs a command in a temporary folder of its
/// own. Destroying the handle ends all that the command has started, and removes the folder.
class Keeper {
 public:
  /// The folder will be made in `parent`. With `verbose`, the command's output is shown.
  Keeper(const std::string& parent, bool verbose);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  void start(const LaunchPlan& plan);
  const std::string& folder() const { return folder_; }

  /// This descriptor can be read once a copy of the command has ended.
  int lifeline() const { return lifeline_.get(); }
  /// Waits for such an end, and returns text such as "ended with status 1".
  std::string read_report();

  /// The descriptor of what the command prints. The command blocks unless `read_output` is called.
  int output() const { return output_.get(); }
  void read_output();
  /// Returns the last few lines that the command has printed since `forget_output`, or with `first`
  /// the first few. It waits briefly for output that is still on its way.
  std::string recent_output(bool first = false);
  /// Returns the first megabyte that it has printed.
  const std::string& first_output() const { return first_printed_; }
  void forget_output() { printed_.clear(); }

 private:
  std::string folder_;
  bool verbose_;
  int pid_ = 0;
  Descriptor lifeline_;
  Descriptor output_;
  std::string printed_;
  std::string first_printed_;
};

/// Returns 24 hexadecimal digits that nobody can guess.
std::string random_hex();

/// Waits up to `seconds` for one of the sources. Throws Interrupted if the user has interrupted.
void poll_interruptibly(std::vector<pollfd>& sources, double seconds);

}  // namespace lockstep
