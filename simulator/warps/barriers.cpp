// The barriers of a block and of a cluster. A warp arrives once all its living lanes have.

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {
namespace {

/// Adds all that the warp knows, and all that it has done.
void add_warp(Knowledge& knowledge, const Warp& warp) {
  if (!warp.hardware.memory.conditions.weak_memory) return;
  for (const Agent& agent : warp.agents) {
    knowledge.join_all(agent);
    knowledge.add(agent.entry_at(warp.block.clock));
  }
}

/// Returns what those who wait at a barrier know once it opens. It includes the halves of their
/// synchronisations, so one thread's fence serves another's flag, as it does on real GPUs.
Knowledge knowledge_after(const Barrier& barrier, const Block& block) {
  Knowledge all = barrier.from_those_gone;
  if (!block.grid.hardware.memory.conditions.weak_memory) return all;
  const bool is_whole_block =
      static_cast<std::uint32_t>(std::popcount(barrier.waiting)) == block.living_warps;
  for_each_lane(barrier.waiting, [&](unsigned index) {
    if (!is_whole_block) return add_warp(all, *block.warps[index]);
    for (const Agent& agent : block.warps[index]->agents) all.join_all(agent);
  });
  if (is_whole_block) {
    all.join(block.of_exited_warps);
    all.add(
        Entry::of_block({block.grid.setting.operation, block.number << thread_bits, block.clock}));
  }
  return all;
}

void open_if_full(Block& block, Barrier& barrier) {
  const auto waiting = static_cast<std::uint32_t>(std::popcount(barrier.waiting));
  // Warps that have exited are not waited for.
  const bool only_exited_are_missing =
      block.living_warps < block.warps.size() && waiting == block.living_warps;
  const std::uint32_t expected = barrier.expected != 0 ? barrier.expected : block.living_warps;
  if (barrier.arrived == 0 || (barrier.arrived < expected && !only_exited_are_missing)) return;
  const Knowledge all = knowledge_after(barrier, block);
  for_each_lane(barrier.waiting, [&](unsigned index) {
    Warp& warp = *block.warps[index];
    for (Agent& agent : warp.agents) static_cast<Knowledge&>(agent) = all;
    for (const Group& group : warp.groups) {
      const Instruction& instruction = warp.instruction_at(group.pc);
      if (instruction.variant == Variant::wait) continue;
      const std::uint64_t result = instruction.variant == Variant::all
                                       ? barrier.votes == barrier.voters
                                   : instruction.variant == Variant::any ? barrier.votes > 0
                                                                         : barrier.votes;
      for_each_lane(group.lanes,
                    [&](unsigned lane) { warp.result_row(instruction.results[0])[lane] = result; });
    }
    warp.release(Wait::barrier);
  });
  barrier = {};
}

void open_if_full(Cluster& cluster) {
  if (cluster.arrived == 0 || cluster.arrived < cluster.living_warps) return;
  ++cluster.phase;
  cluster.arrived = 0;
  cluster.of_finished_phases = cluster.of_arrivals;
  for (const auto& block : cluster.blocks) {
    for (const auto& warp : block->warps) await_cluster_barrier(*warp);
  }
}

}  // namespace

void arrive_at_barrier(Warp& warp) {
  constexpr std::uint32_t barrier_count = 16;
  const Group first = warp.groups.front();
  const auto operand = [&](const Group& group, std::size_t index, unsigned lane) {
    return static_cast<std::uint32_t>(warp.row(warp.instruction_at(group.pc).sources[index])[lane]);
  };
  const unsigned leader = first_lane(first.lanes);
  const std::uint32_t number = operand(first, 0, leader);
  const std::uint32_t threads = operand(first, 1, leader);
  if (number >= barrier_count || threads % warp_size != 0) {
    warp.fail(
        Incident::Kind::trap, leader, first.pc,
        fmt::format(
            "names barrier {} with {} threads, but barriers go up to {} and count whole warps",
            number, threads, barrier_count - 1));
  }
  const Variant variant = warp.instruction_at(first.pc).variant;
  std::uint32_t votes = 0;
  bool agrees = true;
  for (const Group& group : warp.groups) {
    agrees &=
        (warp.instruction_at(group.pc).variant == Variant::arrive) == (variant == Variant::arrive);
    for_each_lane(group.lanes, [&](unsigned lane) {
      agrees &= operand(group, 0, lane) == number;
      votes += operand(group, 2, lane) & 1;
    });
  }
  // Lanes at different barriers wait for each other for ever.
  if (!agrees) return;

  Barrier& barrier = warp.block.barriers[number];
  ++barrier.arrived;
  barrier.expected = threads / warp_size;
  barrier.votes += votes;
  barrier.voters += static_cast<std::uint32_t>(std::popcount(warp.living));
  warp.spin->note_barrier();
  warp.hardware.work += 12;
  if (variant == Variant::arrive) {
    add_warp(barrier.from_those_gone, warp);
    warp.release(Wait::warp_at_barrier);
  } else {
    barrier.waiting |= 1U << warp.index;
    for (Group& group : warp.groups) group.wait = Wait::barrier;
  }
  open_if_full(warp.block, barrier);
}

void arrive_at_cluster_barrier(Warp& warp) {
  Cluster& cluster = warp.block.cluster;
  const Group first = warp.groups.front();
  if (warp.cluster_phase > cluster.phase) {
    warp.fail(Incident::Kind::trap, first_lane(first.lanes), first.pc,
              "arrives at its cluster's barrier twice without waiting");
  }
  Knowledge brought;
  add_warp(brought, warp);
  if (!warp.instruction_at(first.pc).ordering.releases) {
    brought.ordered = {};
    for (auto scope = static_cast<std::size_t>(Scope::cluster); scope < scope_count; ++scope) {
      brought.ordered.join(brought.released[scope]);
    }
  }
  cluster.of_arrivals.join(brought);
  ++cluster.arrived;
  ++warp.cluster_phase;
  warp.spin->note_barrier();
  warp.hardware.work += 24;
  warp.release(Wait::warp_at_cluster_barrier);
  open_if_full(cluster);
}

void await_cluster_barrier(Warp& warp) {
  const Cluster& cluster = warp.block.cluster;
  if (warp.cluster_phase > cluster.phase || warp.lanes_in(Wait::cluster_barrier) == 0) return;
  warp.learn(cluster.of_finished_phases);
  warp.release(Wait::cluster_barrier);
}

void leave_barriers(Warp& warp) {
  for (auto& [number, barrier] : warp.block.barriers) open_if_full(warp.block, barrier);
  Cluster& cluster = warp.block.cluster;
  if (warp.cluster_phase > cluster.phase) --cluster.arrived;
  open_if_full(cluster);
}

}  // namespace lockstep::sim
