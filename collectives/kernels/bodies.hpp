#pragma once

#include <lockstep/kernel.hpp>

// The built-in kernels, written once for every policy. Rounds alternate between the two slots, so
// a staged kernel needs no exit barrier: a rank reuses a slot only after the next round's barrier,
// and no rank reaches that barrier while it is still reading the slot. All kernels follow this
// rule, so they can be launched after each other in any order.
namespace lockstep::kernel {

/// Returns (rank + distance) % world for a distance below the world, without a slow division.
template <class Policy>
LOCKSTEP_KERNEL int rank_after(Policy& p, int distance) {
  const int rank = p.rank() + distance;
  return rank < p.world() ? rank : rank - p.world();
}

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
          return (distance == 0 ? output : p.stage(rank_after(p, distance), slot)) + own.first;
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

/// Works on registered buffers, with no stage. If it `splits` the work, every rank reduces one
/// chunk into the outputs of all ranks. Otherwise every rank reduces everything into its own.
template <class Policy>
LOCKSTEP_KERNEL void direct(Policy& p, bool splits) {
  const Span piece = share(p.count(), p.block(), p.blocks(), p.lanes());
  if (piece.count == 0) return;
  const int parts = splits ? p.world() : 1;
  const Span own = share(piece.count, splits ? p.rank() : 0, parts, p.lanes());
  const std::size_t first = piece.first + own.first;
  const auto meet = [&] {
    const std::uint64_t round = p.next_round();
    barrier(p, static_cast<int>(round % slots), round);
  };
  meet();
  p.reduce(
      parts, [&](int distance) { return p.output_of(rank_after(p, distance)) + first; }, p.world(),
      [&](int rank) { return p.input_of(rank) + first; }, own.count);
  meet();
}

/// Runs one-shot or two-shot, in the form that suits the buffers.
template <class Policy>
LOCKSTEP_KERNEL void built_in(Policy& p, bool is_two_shot) {
  // In place, a rank that reduced everything would overwrite an input that its peers still read.
  if (p.registered()) return direct(p, is_two_shot || p.in_place());
  is_two_shot ? two_shot(p) : one_shot(p);
}

inline void one_shot_body(Block& p) { built_in(p, false); }
inline void two_shot_body(Block& p) { built_in(p, true); }

}  // namespace lockstep::kernel
