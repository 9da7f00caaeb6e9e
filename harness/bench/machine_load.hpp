#pragma once

#include <optional>

#include "collectives/support/stopwatch.hpp"

namespace lockstep {

/// Watches how much other programs use the processors that this one may run on.
class MachineLoad {
 public:
  /// Watches for a twentieth of a second, unless it has just done so. Call it only while no workers
  /// exist, since all use of the processors then counts as that of others.
  void sample();
  /// Returns how many cores were busy on average, if that was enough to disturb a benchmark.
  std::optional<double> busy_cores() const;

 private:
  double busy_seconds_ = 0;
  double watched_seconds_ = 0;
  Stopwatch since_sample_;
};

}  // namespace lockstep
