#pragma once

#include "harness/control/messages.hpp"

namespace lockstep {

/// Ranks that are all asleep are not compiling or loading anything, so their first call gets only
/// this share of its extra time. Only Python ranks say whether they are asleep.
inline constexpr double start_up_share_if_asleep = 1.0 / 6;

/// How long a case may make no progress before it counts as a hang.
struct HangLimits {
  double quiet_seconds;  ///< The limit while no rank finishes a call or a step.
  /// The limit while every rank polls for a transfer and no transfer moves.
  double deadlock_seconds;
  /// The extra time, beyond `quiet_seconds`, for the first call. It is set only for workers that
  /// have not yet done one.
  std::optional<double> start_up_seconds{};
};

/// Decides from heartbeats whether a case hangs. It keeps its own clock, which the caller advances,
/// so that a pause of the whole machine is not blamed on the target.
class Watchdog {
 public:
  Watchdog(int ranks, HangLimits limits)
      : limits_(limits),
        ranks_(static_cast<std::size_t>(ranks)),
        starting_(limits.start_up_seconds) {}

  void record_heartbeat(int rank, const Heartbeat& heartbeat);
  void progressed();
  void finished(int rank);
  /// Moves the clock on, and returns a Stop if the case now counts as a hang.
  std::optional<Stop> advance(double seconds);

  /// The longest time for which the case made no progress and then continued.
  double longest_pause() const { return longest_pause_; }
  /// Whether some rank has neither done its first call nor finished.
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
  /// The last time at which some rank may have been doing more than poll without success.
  double unblocked_at_ = 0;
  double awake_at_ = 0;  ///< The last time at which some rank was not asleep.
  double longest_pause_ = 0;
};

}  // namespace lockstep
