#pragma once

#include "harness/process/launch_plan.hpp"
#include "harness/report/results.hpp"

namespace lockstep {

/// Where results go. An empty path is not written.
struct Outputs {
  std::string json{};
  std::string junit{};
  bool strict = false;

  bool takes_stdout() const { return json == "-" || junit == "-"; }
  /// Fails before any work is done, if a file could not be written afterwards.
  void require_writable() const;
  void write(const std::string& kind, const std::vector<TargetResult>& results, std::uint64_t seed,
             const LaunchOptions& launch) const;
};

}  // namespace lockstep
