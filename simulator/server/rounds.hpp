#pragma once

#include "simulator/server/executor.hpp"
#include "simulator/server/rank.hpp"

namespace lockstep::sim {

/// Decides when requests take effect and when the machine runs. A round begins only when every rank
/// is still: blocked, gone or away. It takes the ranks in order, and the machine runs only if no
/// rank can be answered. So unless a rank is away, the timing of processes cannot change a run.
class Rounds {
 public:
  /// How long to wait for requests before the next round. With no value, there is no limit.
  using Rest = std::optional<std::chrono::milliseconds>;

  Rounds(int gpus, std::span<Rank> ranks);

  void take(HostId host, Request request);
  /// Plays a round, if all ranks are still.
  Rest play();
  Report take_report();

 private:
  using Clock = std::chrono::steady_clock;
  using Result = decltype(Answer::result);

  /// The machine has been stuck, with every rank blocked, and nothing has changed since.
  struct Standstill {
    Clock::time_point since = Clock::now();
    int rounds = 0;
    bool is_final = false;  ///< It is a deadlock, unless a request is still on its way.
  };

  Rank& rank(HostId host) { return ranks_[static_cast<std::size_t>(host)]; }
  /// If some rank is not still, returns when to look again.
  Rest time_until_still();
  Rest play_round();
  void apply_orders();
  /// Answers each blocked request to which `decide` gives a result. Returns whether there was one.
  bool answer_blocked(const std::function<std::optional<Result>(HostId, Blocking&)>& decide);
  bool answer_what_is_ready();
  bool answer_polls();
  /// Returns the purpose for which all ranks wait, if there is one.
  std::optional<Meet::Purpose> meeting() const;
  void end_meeting(Meet::Purpose purpose);
  Rest run_slice();
  Rest when_stuck();
  void show_progress();
  void stop(Incident incident);

  Executor executor_;
  std::span<Rank> ranks_;
  int draining_slices_ = 0;
  std::optional<Standstill> standstill_;
  Clock::time_point progress_shown_ = Clock::now();
  std::optional<Setback> stopped_by_;
};

}  // namespace lockstep::sim
