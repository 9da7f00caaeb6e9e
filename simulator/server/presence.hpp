#pragma once

#include <chrono>
#include <optional>

namespace lockstep::sim {

int count_threads(int process);

/// Tells a rank that will soon call the runtime again from one that is away, waiting for something
/// that only the machine can bring about. A rank that is only short of a core is never taken to be
/// away, so a busy computer does not change a run.
class Presence {
 public:
  /// The rank has spoken, or has been given something to do.
  void renew();
  /// A rank is away if it is found asleep after `grace`, or has computed for `spin` since then.
  bool is_away(int process, std::chrono::milliseconds grace, std::chrono::milliseconds spin);

 private:
  std::chrono::steady_clock::time_point last_look_ = std::chrono::steady_clock::now();
  std::optional<std::chrono::nanoseconds> first_processor_time_;
  bool away_ = false;
};

}  // namespace lockstep::sim
