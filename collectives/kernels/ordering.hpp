#pragma once

#include <map>

#include "collectives/kernels/recording.hpp"

namespace lockstep::kernel {

/// Uses vector clocks to track which memory accesses are ordered in every interleaving. An actor is
/// one block of one rank, and its time is the number of block-wide barriers that it has passed.
///
/// The result holds for any number of threads in a block. Between two barriers, a block's accesses
/// count as coming from the same thread only if they start at the same offset, because only then is
/// each element handled by the same thread.
class Ordering {
 public:
  struct Access {
    std::size_t actor;
    Range range;  ///< The range after `resolve`, so that in-place buffers alias.
    bool writes;
    int launch;
    SourceLine source;
    std::uint32_t time = 0;
    bool by_caller = false;
  };

  Ordering(int world, int blocks);

  /// Starts a new launch, whose inputs and outputs are new memory.
  void begin_launch();
  /// Records that the rank's caller writes `range` while none of the rank's blocks is running, as
  /// it may before a launch and after it. Returns a peer's access that races with that, if any.
  std::optional<Access> write_as_caller(int rank, const Range& range, int launch);
  void sync(std::size_t actor);
  /// Raises the actor's flag. Returns false if the signal would lower it instead.
  bool signal(std::size_t actor, const Action& action);
  /// Completes a wait, or returns false if the peer's flag has not yet reached the epoch.
  bool wait(std::size_t actor, const Action& action);
  std::uint64_t flag(std::size_t actor, int slot) const;

  /// Records an access to the memory of `rank`. Returns an earlier access that races with it, if
  /// any.
  std::optional<Access> touch(int rank, Access access);

 private:
  using Clock = std::vector<std::uint32_t>;
  struct Signal {
    std::uint64_t epoch;
    Clock released;  ///< The clock that the signal publishes, or empty if it was relaxed.
  };

  /// Orders all that the rank's blocks have done before all that they do next.
  void join_blocks(std::size_t first_actor);

  static std::size_t flag_index(std::size_t actor, int slot) {
    return actor * slots + static_cast<std::size_t>(slot);
  }

  std::size_t blocks_;
  std::vector<Clock> known_;  ///< For each actor, the events that happen before all of its threads.
  /// For each actor, the events that join `known_` at its next barrier.
  std::vector<Clock> acquired_;
  std::vector<std::vector<Signal>> signals_;
  std::map<std::pair<int, Buffer>, std::vector<Access>> accesses_;
};

}  // namespace lockstep::kernel
