#pragma once

#include <chrono>
#include <functional>

#include "simulator/values/conditions.hpp"
#include "simulator/values/report.hpp"

// What our libcudart offers beyond CUDA's API, for the program that plays one rank. A program that
// never calls `join` gets a machine of its own with 8 GPUs, inside its process.
#pragma GCC visibility push(default)
namespace lockstep::sim {

struct Membership {
  std::string simulator{};  ///< The path of the lockstep-simulator program, which rank 0 starts.
  std::string folder{};     ///< A private folder that all ranks share, for the socket.
  int rank = 0;
  int world = 1;  ///< The machine has this many GPUs, and every rank sees them all.
  /// Is called, on the thread that is inside the runtime, when the machine has failed or
  /// deadlocked, or a call is refused. If it returns, the call gives CUDA's nearest error, and
  /// the functions below throw. The report holds what a machine that has stopped had found.
  std::function<void(const Incident&, const Report&)> on_failure{};
  /// Is called several times a second while this rank waits for a machine that is busy.
  std::function<void()> on_progress{};
  /// The machine runs only while all ranks wait for it, so that a run replays exactly. But it goes
  /// on without a rank that sleeps for this long outside the runtime. Rank 0's value counts.
  std::chrono::milliseconds grace{50};
};

/// Connects this process to the machine that all ranks share. It must precede any call of CUDA's
/// API, though libraries may have registered their kernels already. Other threads that exist by now
/// are taken never to use the GPUs, so they do not delay the verdict on a deadlock.
void join(Membership membership);

// All ranks must call these three together. While a rank waits in one, the machine may run.

/// Returns all ranks' bytes, one after another in rank order.
std::string gather(const std::string& mine);
/// Lets all queued work finish if it can, and then sets the conditions from here on.
void restart(const Conditions& conditions);
/// Lets all queued work finish if it can, and takes the machine's report. Every rank gets the same
/// one. A rank that waits here while another waits in `gather` or `restart` is part of a deadlock.
Report finish();

/// Describes this thread's last call of CUDA that failed, and forgets it. The text is empty if
/// there was none.
std::string take_failed_call();

/// See `Machine::confine`.
void confine(const void* start, std::size_t bytes, const std::string& name);

}  // namespace lockstep::sim
#pragma GCC visibility pop
