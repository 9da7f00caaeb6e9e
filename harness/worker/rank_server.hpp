#pragma once

#include <mutex>

#include "collectives/activity.hpp"
#include "harness/process/channel.hpp"
#include "harness/worker/timer.hpp"

namespace lockstep {

/// One rank's end of its control socket. It runs what the supervisor sends, tells it what the rank
/// is doing meanwhile, and ends the process when the supervisor is gone.
class RankServer {
 public:
  /// A server lives until its process ends, for the sake of signal and exit handlers. Crashes on
  /// the calling thread are reported as this rank's.
  static RankServer& start(const Assignment& assignment, int rank, int world, Activity& activity);
  RankServer(const RankServer&) = delete;
  RankServer& operator=(const RankServer&) = delete;

  /// Runs `work`. If it throws, tells the supervisor, and waits to be ended.
  void guard(const std::function<void()>& work);
  /// Both return when told to quit.
  void serve(Communicator& communicator, const Yardsticks& yardsticks = {});
  void serve(const ScheduleSource& source);
  void send(const Message& message);
  /// A plug-in's bootstrap all-gather.
  std::string gather(std::string mine);

  /// These report the end of a case, and wait to be ended. Dying would make the launcher kill the
  /// other ranks, and hide which was first.
  [[noreturn]] void give_up(Stop::Kind kind, const std::string& detail);
  /// Safe in a signal handler.
  [[noreturn]] void report_crash(Crash crash);

  bool busy() const { return busy_; }

 private:
  RankServer(const Assignment& assignment, int rank, Activity& activity);
  [[noreturn]] void beat();
  void take_orders(const std::function<Observation(const Message&)>& carry_out);

  int rank_;
  bool timed_;
  std::optional<int> core_;  ///< To keep to while timed.
  Activity& activity_;
  Channel channel_;
  std::mutex sending_;
  Observer observer_;
  std::atomic<bool> busy_ = false;
  std::atomic<std::uint64_t> orders_ = 0;
};

/// The body of a worker's main. Returns its exit code.
int worker_main(void (*work)(const Assignment&));

}  // namespace lockstep
