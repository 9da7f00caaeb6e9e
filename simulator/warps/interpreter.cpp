// Runs a group of lanes until they diverge, wait, or have had their turn.

#include "simulator/warps/async_copies.hpp"

namespace lockstep::sim {

Lanes Warp::lanes_under_guard(const Instruction& instruction, Lanes lanes) const {
  const Row& guard = row(instruction.guard);
  Lanes set = 0;
#pragma GCC unroll 32
  for (unsigned lane = 0; lane < warp_size; ++lane)
    set |= static_cast<Lanes>(guard[lane] & 1) << lane;
  return lanes & (instruction.guard_negated ? ~set : set);
}

void Warp::run(Group group) {
  const auto lane_count = static_cast<std::uint64_t>(std::popcount(group.lanes));
  do {
    const std::uint32_t pc = group.pc;
    const Instruction& instruction = program.code[pc];
    const Lanes lanes =
        instruction.is_guarded() ? lanes_under_guard(instruction, group.lanes) : group.lanes;
    --instructions_left_;
    hardware.thread_instructions += lane_count;
    if (lanes == 0) continue;
    switch (instruction.op) {
      case Op::arithmetic: {
        Row* const spare = &result_row(spare_register);
        Rows rows{&result_row(instruction.results[0]),
                  spare,
                  {spare, spare, spare, spare},
                  &result_row(carry_register)};
        if (instruction.results.size() > 1)
          rows.second_result = &result_row(instruction.results[1]);
        for (std::size_t i = 0; i < instruction.sources.size(); ++i) {
          rows.sources[i] = &row(instruction.sources[i]);
        }
        instruction.arithmetic.run(instruction.arithmetic, rows, lanes);
        break;
      }
      case Op::move:
      case Op::pack:
      case Op::unpack:
      case Op::special:
      case Op::convert_address:
      case Op::active_mask:
      case Op::sleep: compute_value(*this, instruction, lanes); break;
      case Op::load:
      case Op::store:
      case Op::atomic:
        if (!access(instruction, group, lanes)) return;
        break;
      case Op::branch:
        if (!branch(instruction, group, lanes)) return;
        break;
      case Op::fence: fence(*this, pc, lanes); break;
      case Op::start_copy:
      case Op::commit_copies:
      case Op::await_copies:
        if (!copies) copies = std::make_unique<AsyncCopies>(*this);
        copies->run(pc, lanes);
        break;
      case Op::print: print(*this, pc, lanes); break;
      case Op::launch_dependents: block.allow_dependents(); break;
      case Op::await_prerequisite:
        if (grid.setting.is_early) return suspend(group, lanes, Wait::prerequisite);
        learn(grid.of_prerequisite);
        break;
      case Op::warp_sync: return suspend(group, lanes, Wait::other_lanes);
      case Op::barrier: return suspend(group, lanes, Wait::warp_at_barrier);
      case Op::cluster_arrive: return suspend(group, lanes, Wait::warp_at_cluster_barrier);
      case Op::cluster_wait: return suspend(group, lanes, Wait::cluster_barrier);
      case Op::exit:
        living &= ~lanes;
        put({pc + 1, group.lanes & ~lanes});
        return settle();
      case Op::trap: fail(Incident::Kind::trap, first_lane(lanes), pc, "runs a trap instruction");
      case Op::failed_assert: fail_assertion(*this, pc, first_lane(lanes));
    }
  } while (++group.pc < next_group_pc_ && instructions_left_ > 0);
  put(group);
}

bool Warp::branch(const Instruction& instruction, Group& group, Lanes taken) {
  const auto target = static_cast<std::uint32_t>(instruction.number);
  const std::uint32_t next = group.pc + 1;
  const bool parks =
      target < next && spin->should_park(instruction, group.pc, taken, {registers_, local_memory},
                                         hardware.scheduler);
  if (!parks && taken == group.lanes) {
    group.pc = target - 1;
    return true;
  }
  put({next, group.lanes & ~taken});
  if (parks) park({target, taken, Wait::memory, next});
  if (!parks) put({target, taken});
  return false;
}

bool Warp::access(const Instruction& instruction, Group& group, Lanes lanes) {
  if (instruction.space == Space::local || instruction.space == Space::parameter) {
    access_memory(*this, group.pc, lanes);
    return true;
  }
  Scheduler& scheduler = hardware.scheduler;
  if (hardware.memory.races.ran_first(&program, group.pc) && !has_stalled_ &&
      scheduler.random().chance(0.25)) {
    // This instruction has raced before. If it is held up, the race may go the other way.
    has_stalled_ = true;
    accesses_left_ = 0;
    put(group);
    scheduler.stall(*this);
    return false;
  }
  access_memory(*this, group.pc, lanes);
  if (group.pc < last_parked_.pc || group.pc >= last_parked_.loop_end) wakes_in_this_loop_ = 0;
  if (spin->still_waits_at(group.pc)) return true;
  // Flags are where it matters most that others can get in between.
  if (instruction.ordering.strong && scheduler.random().chance(0.5)) accesses_left_ = 0;
  if (--accesses_left_ > 0 && agents.size() == 1) return true;
  put({group.pc + 1, group.lanes});
  return false;
}

}  // namespace lockstep::sim
