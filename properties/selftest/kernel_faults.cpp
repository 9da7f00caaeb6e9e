#include "properties/selftest/kernel_faults.hpp"

namespace lockstep {
namespace {

using namespace kernel;

enum class KernelFault {
  none,
  no_entry_barrier,
  no_exit_barrier,
  relaxed_signal,
  relaxed_wait,
  reused_flag,
  reset_flag,
  early_signal,
  early_read,
  own_first,
  idle_rank_leaves,
  blocks_overlap,
  whole_lanes
};

/// A one-shot all-reduce that stages its data in a single slot. It needs a barrier before the ranks
/// read each other's slots, and another before they overwrite their own.
template <KernelFault fault>
void one_slot(Block& p) {
  const auto barrier = [&](std::uint64_t epoch) {
    if (fault != KernelFault::early_signal) p.sync();
    p.signal(0, epoch, fault == KernelFault::relaxed_signal ? Order::relaxed : Order::strong);
    for (int peer = 0; peer < p.world(); ++peer)
      p.wait_at_least(peer, 0, epoch,
                      fault == KernelFault::relaxed_wait ? Order::relaxed : Order::strong);
    if (fault != KernelFault::early_read) p.sync();
  };
  std::uint64_t round_of_launch = 0;
  for_each_piece(p, [&](Span piece, std::uint64_t round) {
    if (fault == KernelFault::reset_flag) round = ++round_of_launch;
    if (fault == KernelFault::blocks_overlap && piece.first > 0) piece.first -= 1;
    if (fault == KernelFault::whole_lanes) piece.count += piece.count % 2;
    const bool idle = share(piece.count, p.rank(), p.world(), 1).count == 0;
    p.copy(p.stage(p.rank(), 0), p.input() + piece.first, piece.count);
    if (fault != KernelFault::no_entry_barrier) barrier(2 * round);
    const int first = fault == KernelFault::own_first ? p.rank() : 0;
    p.reduce(
        1, [&](int) { return p.output() + piece.first; }, p.world(),
        [&](int k) { return p.stage((first + k) % p.world(), 0); }, piece.count);
    if (fault == KernelFault::no_exit_barrier || (fault == KernelFault::idle_rank_leaves && idle))
      return;
    barrier(2 * round + (fault == KernelFault::reused_flag ? 0 : 1));
  });
}

enum class DirectFault { starts_early, leaves_early, overwrites_input, never_asks };

/// On registered buffers, every rank reads the inputs of all ranks. In place, a sound kernel would
/// have to do something else.
template <DirectFault fault>
void reads_peers(Block& p) {
  const bool is_direct =
      fault == DirectFault::never_asks ||
      (p.registered() && (fault == DirectFault::overwrites_input || !p.in_place()));
  if (!is_direct) return one_slot<KernelFault::none>(p);
  for_each_piece(p, [&](Span piece, std::uint64_t round) {
    if (fault != DirectFault::starts_early) barrier(p, 0, 2 * round);
    p.reduce(
        1, [&](int) { return p.output() + piece.first; }, p.world(),
        [&](int rank) { return p.input_of(rank) + piece.first; }, piece.count);
    if (fault != DirectFault::leaves_early) barrier(p, 0, 2 * round + 1);
  });
}

const std::vector<std::pair<Planted, Kernel::Body>>& kernel_variants() {
  using enum Property;
  using enum KernelFault;
  static const std::vector<std::pair<Planted, Kernel::Body>> all{
      {{"kernel-no-entry-barrier", "reads stages that may not be written yet", memory, "race"},
       one_slot<no_entry_barrier>},
      {{"kernel-no-exit-barrier", "rewrites its stage while peers read it", memory, "race"},
       one_slot<no_exit_barrier>},
      {{"kernel-relaxed-signal", "raises its flag with no release", memory, "race"},
       one_slot<relaxed_signal>},
      {{"kernel-relaxed-wait", "polls flags with no acquire", memory, "race"},
       one_slot<relaxed_wait>},
      {{"kernel-reused-flag", "gives both barriers the same epoch", memory, "race"},
       one_slot<reused_flag>},
      {{"kernel-reset-flag", "counts its epochs anew in each launch", memory, "flag-lowered"},
       one_slot<reset_flag>},
      {{"kernel-early-signal", "signals before all threads have written", memory, "race"},
       one_slot<early_signal>},
      {{"kernel-early-read", "reads while one thread still waits", memory, "race"},
       one_slot<early_read>},
      {Planted{"kernel-blocks-overlap", "two blocks write the same element", memory, "race"}
           .with_other_causes({"unwritten"}),
       one_slot<blocks_overlap>},
      {{"kernel-whole-lanes", "rounds the tail up to a whole vector", memory, "out-of-bounds"},
       one_slot<whole_lanes>},
      {{"kernel-idle-rank-leaves", "a rank with no chunk skips a barrier", termination, "deadlock"},
       one_slot<idle_rank_leaves>},
      {{"kernel-own-first", "each rank starts its sum from itself", replica_identity,
        "ranks-differ"},
       one_slot<own_first>},
      {{"kernel-direct-starts-early", "reads a peer's input before the peer has called", memory,
        "race"},
       reads_peers<DirectFault::starts_early>},
      {{"kernel-direct-leaves-early", "returns while peers still read its input", memory, "race"},
       reads_peers<DirectFault::leaves_early>},
      {{"kernel-direct-in-place", "overwrites an input that peers still read", memory, "race"},
       reads_peers<DirectFault::overwrites_input>},
      {{"kernel-direct-never-asks", "reads a peer's input that is private", memory,
        "out-of-bounds"},
       reads_peers<DirectFault::never_asks>}};
  return all;
}

}  // namespace

std::vector<Planted> kernel_faults() {
  std::vector<Planted> faults;
  for (const auto& [planted, body] : kernel_variants())
    faults.emplace_back(planted).kind = Planted::Kind::in_kernel;
  return faults;
}

Kernel faulty_kernel(std::string_view name) {
  for (const auto& [planted, body] : kernel_variants()) {
    if (planted.name == name) return {planted.name, planted.summary, body};
  }
  return {"one-slot", "", one_slot<KernelFault::none>};
}

}  // namespace lockstep
