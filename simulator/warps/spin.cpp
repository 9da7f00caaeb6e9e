#include "simulator/warps/spin.hpp"

#include <algorithm>

namespace lockstep::sim {

void SpinDetector::note_poll(Poll poll) {
  constexpr std::size_t most_polls = 512;
  if (!polls_.empty()) {
    Poll& last = polls_.back();
    if (last.pc == poll.pc && last.page == poll.page && poll.from >= last.from &&
        poll.from <= last.to && last.number + 1 == next_poll_) {
      last.to = std::max(last.to, poll.to);
      last.lanes |= poll.lanes;
      return;
    }
  }
  if (polls_.size() == most_polls) polls_.erase(polls_.begin(), polls_.begin() + most_polls / 2);
  poll.number = next_poll_++;
  polls_.push_back(poll);
}

bool SpinDetector::still_waits_at(std::uint32_t pc) {
  if (is_waiting_at(pc)) return true;
  wait_end_ = 0;
  has_fenced_ = false;
  return false;
}

std::vector<SpinDetector::Poll> SpinDetector::polls_of(Lanes lanes, std::uint32_t loop_start,
                                                       std::uint32_t loop_end) const {
  std::vector<Poll> found;
  auto poll =
      std::ranges::lower_bound(polls_, first_poll_of_round_[first_lane(lanes)], {}, &Poll::number);
  for (; poll != polls_.end(); ++poll) {
    if ((poll->lanes & lanes) != 0 && poll->pc >= loop_start && poll->pc < loop_end) {
      found.push_back(*poll);
      found.back().lanes &= lanes;
    }
  }
  return found;
}

void SpinDetector::start_round(Lanes lanes, std::uint32_t first_poll) {
  for_each_lane(lanes, [&](unsigned lane) { first_poll_of_round_[lane] = first_poll; });
}

/// Whether this round touched the same addresses as the last, and polled the same values. Registers
/// are left out, because many waits count their rounds or read a clock.
bool SpinDetector::repeats_polls(const Instruction& branch, Lanes lanes) {
  if (branch.polling_loop < 0) return false;
  const auto index = static_cast<std::size_t>(branch.polling_loop);
  if (loops_.size() <= index) loops_.resize(index + 1);
  Loop& loop = loops_[index];
  const std::uint32_t first_poll = loop.next_poll[first_lane(lanes)];
  bool repeats = true;
  for_each_lane(lanes, [&](unsigned lane) {
    const std::uint32_t growth = traces_[lane] - std::exchange(loop.trace[lane], traces_[lane]);
    repeats &= std::exchange(loop.growth[lane], growth) == growth;
    loop.next_poll[lane] = next_poll_;
  });
  if (!repeats) return false;
  // Lanes that polled nothing are waiting for other threads, and not for memory.
  const auto round = std::ranges::lower_bound(polls_, first_poll, {}, &Poll::number);
  if (std::none_of(round, polls_.end(),
                   [&](const Poll& poll) { return poll.is_strong && (poll.lanes & lanes) != 0; })) {
    return false;
  }
  start_round(lanes, first_poll);
  return true;
}

/// Whether the warp is just as it was at an earlier round, by Brent's method of finding cycles.
bool SpinDetector::repeats_state(std::uint32_t pc, State state) {
  constexpr std::uint64_t first_snapshot = 128;
  if (snapshot_pc_ == pc &&
      state.registers[last_difference_] == snapshot_registers_[last_difference_]) {
    const auto differs = std::ranges::mismatch(state.registers, snapshot_registers_).in1;
    if (differs == state.registers.end() && std::ranges::equal(state.local, snapshot_local_)) {
      return true;
    }
    if (differs != state.registers.end()) {
      last_difference_ = static_cast<std::size_t>(differs - state.registers.begin());
    }
  }
  ++rounds_;
  if (rounds_ >= first_snapshot && std::has_single_bit(rounds_)) {
    snapshot_pc_ = pc;
    next_poll_at_snapshot_ = next_poll_;
    snapshot_registers_.assign(state.registers.begin(), state.registers.end());
    snapshot_local_.assign(state.local.begin(), state.local.end());
  }
  return false;
}

bool SpinDetector::should_park(const Instruction& branch, std::uint32_t pc, Lanes lanes,
                               State state, Scheduler& scheduler) {
  // The gap keeps the next round's polls from being joined to this one's.
  ++next_poll_;
  const bool is_idle = repeats_polls(branch, lanes);
  const bool is_cycle = repeats_state(pc, state);
  if (is_cycle) {
    const std::uint32_t first_poll = std::exchange(next_poll_at_snapshot_, next_poll_);
    if (!is_idle) start_round(lanes, first_poll);
  }
  if (!is_idle && !is_cycle) {
    // It costs a round to start waiting again, but only lanes that do not wait can see a torn
    // write.
    if (wait_end_ == pc + 1 && scheduler.random().chance(0.3)) wait_end_ = 0;
    return false;
  }
  if (branch.number < wait_start_ || !is_waiting_at(pc)) {
    // This round may have been stale. The next will see the latest values, and run in one step.
    wait_start_ = static_cast<std::uint32_t>(branch.number);
    wait_end_ = pc + 1;
    patience = std::max(patience, scheduler.draw_patience());
    return false;
  }
  if (is_cycle) patience = 0;
  if (patience == 0) return true;
  --patience;
  return false;
}

}  // namespace lockstep::sim
