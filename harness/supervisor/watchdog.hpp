#pragma once

#include "harness/control/messages.hpp"

namespace lockstep {

/// How long a case may stand still.
struct HangLimits {
  double quiet_seconds;     ///< With no rank finishing a call or step.
  double deadlock_seconds;  ///< With every rank polling for a transfer, and none moving.
  /// For workers that have not yet done a call: how much longer than `quiet_seconds` that may take.
  std::optional<double> start_up_seconds{};
};

/// Decides from heartbeats whether a case hangs. It keeps a clock of its own, which the caller
/// advances, so that a pause of the whole machine is blamed on nobody.
class Watchdog {
 public:
  Watchdog(int ranks, HangLimits limits)
      : limits_(limits),
        ranks_(static_cast<std::size_t>(ranks)),
        starting_(limits.start_up_seconds) {}

  void heard(int rank, const Heartbeat& heartbeat);
  void progressed();
  void finished(int rank);
  std::optional<Stop> advance(double seconds);

  /// The longest that the case has stood still and then gone on.
  double longest_pause() const { return longest_pause_; }
  /// Some rank has neither done its first call nor finished.
  bool is_starting() const { return starting_; }

 private:
  void note_start();

  struct Rank {
    bool finished = false;
    std::optional<Heartbeat> last;
    double heard_at = 0;
  };

  HangLimits limits_;
  std::vector<Rank> ranks_;
  bool starting_;
  double now_ = 0;
  double progress_at_ = 0;
  double transfer_at_ = 0;
  double unblocked_at_ = 0;  ///< When some rank was last not known to be polling in vain.
  double longest_pause_ = 0;
};

}  // namespace lockstep
