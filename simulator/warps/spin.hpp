#pragma once

#include <span>

#include "simulator/warps/hardware.hpp"

namespace lockstep::sim {

/// Notices when some lanes of a warp go round a loop and get nowhere, so that they can be parked
/// until memory changes. It may be wrong either way: the machine tries parked lanes again before it
/// calls anything a deadlock.
class SpinDetector {
 public:
  /// Neighbouring bytes that one instruction has polled.
  struct Poll {
    Page* page;
    std::uint32_t from;
    std::uint32_t to;
    std::uint32_t pc;
    Lanes lanes;
    std::uint32_t number;  ///< Polls are numbered in the order in which they ran.
    bool is_strong;
  };

  /// A thread's registers and local memory.
  struct State {
    std::span<const Row> registers;
    std::span<const std::byte> local;
  };

  /// Adds an address that a lane has touched, or a value that it has polled, to its trace.
  void trace(unsigned lane, std::uint64_t value) {
    traces_[lane] += static_cast<std::uint32_t>(Random::mix(value + 1));
  }
  void note_poll(Poll poll);
  /// Lanes that pass a barrier get somewhere, even if their registers stay the same.
  void note_barrier() { rounds_ = 0, snapshot_pc_.reset(); }
  void note_fence(std::uint32_t pc) { has_fenced_ |= is_waiting_at(pc); }
  /// Returns whether this instruction is in the loop that the warp is waiting in. If it is not, the
  /// warp has stopped waiting.
  bool still_waits_at(std::uint32_t pc);
  bool is_waiting() const { return wait_end_ != 0; }
  /// A plain load may be served from a cache for ever, unless a fence empties it.
  bool has_fenced() const { return has_fenced_; }

  /// Is called when lanes take a branch backwards.
  bool should_park(const Instruction& branch, std::uint32_t pc, Lanes lanes, State state,
                   Scheduler& scheduler);
  /// Returns what these lanes polled in the round after which they were parked.
  std::vector<Poll> polls_of(Lanes lanes, std::uint32_t loop_start, std::uint32_t loop_end) const;

  /// The idle rounds that the warp may still make before it parks.
  std::uint32_t patience = 0;

 private:
  /// For one loop, each lane's trace at the end of its last round, and what that round added to it.
  struct Loop {
    std::array<std::uint32_t, warp_size> trace{};
    std::array<std::uint32_t, warp_size> growth{};
    std::array<std::uint32_t, warp_size> next_poll{};
  };

  bool is_waiting_at(std::uint32_t pc) const { return pc >= wait_start_ && pc < wait_end_; }
  bool repeats_polls(const Instruction& branch, Lanes lanes);
  bool repeats_state(std::uint32_t pc, State state);
  void start_round(Lanes lanes, std::uint32_t first_poll);

  std::array<std::uint32_t, warp_size> traces_{};
  std::vector<Loop> loops_;
  std::vector<Poll> polls_;
  std::uint32_t next_poll_ = 0;
  std::array<std::uint32_t, warp_size> first_poll_of_round_{};

  std::uint32_t wait_start_ = 0;
  std::uint32_t wait_end_ = 0;
  bool has_fenced_ = false;

  std::uint64_t rounds_ = 0;
  std::optional<std::uint32_t> snapshot_pc_;
  std::uint32_t next_poll_at_snapshot_ = 0;
  std::vector<Row> snapshot_registers_;
  std::vector<std::byte> snapshot_local_;
  std::size_t last_difference_ = 0;
};

}  // namespace lockstep::sim
