#pragma once

#include <mutex>

#include "collectives/core/activity.hpp"
#include "harness/control/channel.hpp"
#include "harness/worker/timer.hpp"

namespace lockstep {

/// Gives a rank what it needs to carry out requests. Each function is first called during a
/// request, so the watchdog also covers any set-up that it does.
struct RankResources {
  std::function<Communicator&()> target;
  std::function<std::unique_ptr<Device>()> device = [] { return make_host_device(); };
  /// Returns the transport whose bandwidth a benchmark measures as the limit for efficiency. If it
  /// returns null, a copy in memory is measured instead.
  std::function<Transport*()> link = [] { return nullptr; };
  TimingAids timing_aids{};  ///< If it has no barrier, the ranks meet through the supervisor.
};

/// One rank's end of its control socket. It carries out the supervisor's requests, sends heartbeats
/// meanwhile, and ends the process when the supervisor is gone.
class RankServer {
 public:
  /// The server lives until the process ends, because the signal and exit handlers use it. Crashes
  /// on the calling thread are reported as this rank's.
  static RankServer& start(const Assignment& assignment, int rank, int world, Activity& activity);
  RankServer(const RankServer&) = delete;
  RankServer& operator=(const RankServer&) = delete;

  /// Runs `work`. If it throws, this tells the supervisor and waits to be killed.
  void run_reporting_errors(const std::function<void()>& work);
  /// Each `serve` carries out requests until the supervisor says to quit.
  void serve(const RankResources& resources);
  void serve(Communicator& target) {
    serve(RankResources{[&]() -> Communicator& { return target; }});
  }
  void serve(const Provable& source);
  void send(const Message& message);
  /// Gathers a string from every rank through the supervisor. It may be called only during a
  /// request.
  std::string gather(std::string mine);

  /// Reports why the case has stopped, and waits to be killed. If the rank exited instead, the
  /// launcher would kill the other ranks and hide which one failed first.
  [[noreturn]] void report_stop(Stop::Kind kind, const std::string& detail,
                                const std::string& error_kind);
  /// The stop's rank and moment are filled in here.
  [[noreturn]] void report_stop(Stop stop);
  /// Does the same for a fatal signal. It is safe to call from a signal handler.
  [[noreturn]] void report_crash(Crash& crash);

  Observer& observer() { return observer_; }
  bool busy() const { return busy_; }

 private:
  RankServer(const Assignment& assignment, int rank, Activity& activity);
  [[noreturn]] void send_heartbeats();
  void meet();
  void serve_requests(const std::function<Observation(const Message&)>& carry_out);

  int rank_;
  bool timed_;
  std::optional<int> core_;  ///< The core to which the rank is pinned while it is timed.
  Activity& activity_;
  Channel channel_;
  std::mutex sending_;
  Observer observer_;
  std::atomic<bool> busy_ = false;
  std::atomic<std::uint64_t> requests_ = 0;
};

/// Runs `work` as the one rank of this process, or as each rank on a thread of its own.
void serve_ranks(const Assignment& assignment,
                 const std::function<void(RankServer&, int rank, Activity&)>& work);

/// Reads the worker's assignment, and runs `work` on it. Returns the exit code for `main`.
int worker_main(void (*work)(const Assignment&));

}  // namespace lockstep
