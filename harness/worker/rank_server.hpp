#pragma once

#include <mutex>

#include "collectives/core/activity.hpp"
#include "harness/control/channel.hpp"
#include "harness/worker/timer.hpp"

namespace lockstep {

/// What a rank runs its orders on. Each is first called within an order, and so under the watchdog.
struct RankResources {
  std::function<Communicator&()> target;
  std::function<std::unique_ptr<Device>()> device = [] { return make_host_device(); };
  /// For efficiency; null to take a copy in memory for the limit.
  std::function<Transport*()> link = [] { return nullptr; };
  BareAllReduce bare_all_reduce = nullptr;
};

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
  /// These return when told to quit.
  void serve(const RankResources& resources);
  void serve(Communicator& target) {
    serve(RankResources{[&]() -> Communicator& { return target; }});
  }
  void serve(const Provable& source);
  void send(const Message& message);
  /// The bootstrap all-gather, within an order.
  std::string gather(std::string mine);

  /// These report the end of a case, and wait to be ended. Dying would make the launcher kill the
  /// other ranks, and hide which was first.
  [[noreturn]] void give_up(Stop::Kind kind, const std::string& detail,
                            const std::string& error_kind);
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

/// Runs `work` as the one rank of this process, or as each rank on a thread of its own.
void serve_ranks(const Assignment& assignment,
                 const std::function<void(RankServer&, int rank, Activity&)>& work);

/// The body of a worker's main. Returns its exit code.
int worker_main(void (*work)(const Assignment&));

}  // namespace lockstep
