#pragma once

#include <map>

#include "collectives/kernels/recording.hpp"

namespace lockstep::kernel {

/// Which accesses are ordered in every interleaving, by vector clocks. An actor is one block of one
/// rank, and its time counts its barriers.
///
/// It holds for blocks of any number of threads. Between two barriers a block's accesses count as
/// one thread's only if they start at the same place, for only then does each element go to the
/// same thread.
class Ordering {
 public:
  struct Access {
    std::size_t actor;
    Range range;  ///< Resolved.
    bool writes;
    int launch;
    SourceLine source;
    std::uint32_t time = 0;
  };

  Ordering(int world, int blocks);

  /// All blocks of a rank have ended, and its caller rewrites the input and the output.
  void begin_launch();
  void sync(std::size_t actor);
  /// False if it would lower the flag.
  bool signal(std::size_t actor, const Action& action);
  /// False if the flag is not yet so high.
  bool wait(std::size_t actor, const Action& action);
  std::uint64_t flag(std::size_t actor, int slot) const;

  /// To the memory of `rank`. Returns an earlier access that it races with, if any.
  std::optional<Access> touch(int rank, Access access);

 private:
  using Clock = std::vector<std::uint32_t>;
  struct Signal {
    std::uint64_t epoch;
    Clock released;  ///< Empty if it was relaxed.
  };

  static std::size_t flag_index(std::size_t actor, int slot) {
    return actor * slots + static_cast<std::size_t>(slot);
  }

  std::size_t blocks_;
  std::vector<Clock> known_;     ///< By actor: what all its threads come after.
  std::vector<Clock> acquired_;  ///< And what they will after its next barrier.
  std::vector<std::vector<Signal>> signals_;
  std::map<std::pair<int, Buffer>, std::vector<Access>> accesses_;
};

}  // namespace lockstep::kernel
