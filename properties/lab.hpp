#pragma once

#include "properties/judge.hpp"
#include "properties/runner.hpp"

namespace lockstep {

/// Runs cases and judges them. It replaces spoiled workers, and remembers what the present ones
/// have been through.
class Lab {
 public:
  struct Trial {
    bool fresh = false;    ///< On new workers.
    bool hasty = false;    ///< See RunOptions.
    bool explain = false;  ///< With a full diagnosis.
  };

  Lab(Runner& runner, std::string traffic_limit, std::string mistake);

  Verdict run(const Case& tried, const Trial& trial);

  /// The calls that the workers had run before the last case.
  const std::vector<Call>& history() const { return history_; }
  /// How long the last case took, less any launch.
  double seconds() const { return seconds_; }
  Runner& runner() { return runner_; }

 private:
  Runner& runner_;
  Terms terms_;
  std::string mistake_;
  int ranks_ = 0;  ///< Of the present workers; 0 if there are none.
  std::vector<Call> history_;
  std::vector<Call> last_calls_;
  double seconds_ = 0;
};

}  // namespace lockstep
