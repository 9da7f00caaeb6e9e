#pragma once

#include "harness/import/log_lines.hpp"
#include "harness/results/over_ranks.hpp"

namespace lockstep {

/// Returns whose time nccl-tests reports when it is started with these arguments.
OverRanks over_ranks_in(const std::vector<std::string>& arguments);

/// The latest command line of nccl-tests that a log shows. A table does not say what -a was.
class NcclCommand {
 public:
  void take(const LogLine& line);

  /// A name such as "all_reduce_perf", or empty if no line has had one.
  const std::string& program() const { return program_; }
  OverRanks over_ranks() const { return over_ranks_in(arguments_); }

 private:
  std::string program_;
  std::vector<std::string> arguments_;
  bool continues_ = false;  ///< Whether the command's last line ended with a backslash.
};

}  // namespace lockstep
