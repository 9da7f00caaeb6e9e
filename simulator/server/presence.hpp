#pragma once

#include <chrono>
#include <optional>

#include "simulator/server/channel.hpp"

namespace lockstep::sim {

int count_threads(int process);

/// Tells a rank that will soon call the runtime again from one that is away, waiting for something
/// that only the machine can bring about. A rank that is only short of a core is never taken to be
/// away, so a busy computer does not change a run.
class Presence {
 public:
  explicit Presence(std::chrono::milliseconds grace) : grace_(grace) {}

  /// The rank has spoken, or has been given something to do.
  void renew();
  /// A rank is away if it is found asleep after its grace, or has computed for many times as long.
  /// One that has pinned memory may well be spinning on it, and gets less time.
  bool is_away(int process, const Channel& channel, bool has_pinned_memory);
  /// The machine has got further. A rank that is often away at such times waits for the others by
  /// means of its own. Its runs cannot replay anyway, so from then on it gets little grace.
  void note_progress();
  std::chrono::milliseconds grace() const { return grace_; }

 private:
  std::chrono::milliseconds grace_;
  int absences_ = 0;
  bool was_missed_ = false;
  std::chrono::steady_clock::time_point last_look_ = std::chrono::steady_clock::now();
  std::optional<std::chrono::nanoseconds> first_processor_time_;
  bool away_ = false;
};

}  // namespace lockstep::sim
