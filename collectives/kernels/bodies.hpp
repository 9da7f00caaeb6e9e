#pragma once

#include <lockstep/kernel.hpp>

// The built-in kernels, written once for every policy. Rounds alternate between the two slots, so
// neither kernel needs an exit barrier: a rank reuses a slot only after the next round's barrier,
// and no rank reaches that barrier while it is still reading the slot. Both kernels follow this
// rule, so they can be launched after each other in any order.
namespace lockstep::kernel {

/// Every rank copies its whole piece to its stage, and then reduces the pieces of all ranks.
template <class Policy>
LOCKSTEP_KERNEL void one_shot(Policy& p) {
  for_each_piece(p, [&](Span piece, std::uint64_t round) {
    const int slot = static_cast<int>(round % slots);
    const Place input = p.input() + piece.first;
    p.copy(p.stage(p.rank(), slot), input, piece.count);
    barrier(p, slot, round);
    p.reduce(
        1, [&](int) { return p.output() + piece.first; }, p.world(),
        [&](int rank) { return rank == p.rank() ? input : p.stage(rank, slot); }, piece.count);
  });
}

/// Every rank reduces one chunk of the piece, and writes the result back over each peer's staged
/// operand. A cache line then moves once in each direction, with no invalidation in between. On
/// cores that share no cache, that is nearly three times as fast as having peers fetch the results.
template <class Policy>
LOCKSTEP_KERNEL void two_shot(Policy& p) {
  for_each_piece(p, [&](Span piece, std::uint64_t round) {
    const int slot = static_cast<int>(round % slots);
    const Place input = p.input() + piece.first;
    const Place output = p.output() + piece.first;
    const Place stage = p.stage(p.rank(), slot);
    const Span own = share(piece.count, p.rank(), p.world(), p.lanes());
    p.copy(stage, input, own.first);
    p.copy(stage + own.end(), input + own.end(), piece.count - own.end());
    barrier(p, slot, round);
    p.reduce(
        p.world(),
        [&](int distance) {
          const int peer = (p.rank() + distance) % p.world();
          return (distance == 0 ? output : p.stage(peer, slot)) + own.first;
        },
        p.world(),
        [&](int rank) { return (rank == p.rank() ? input : p.stage(rank, slot)) + own.first; },
        own.count);
    barrier(p, 1 - slot, p.next_round());
    p.copy(output, stage, own.first);
    p.copy(output + own.end(), stage + own.end(), piece.count - own.end());
    p.sync();  // The next piece may be split differently, so other threads may write this stage.
  });
}

}  // namespace lockstep::kernel
