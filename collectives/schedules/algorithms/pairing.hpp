#pragma once

#include <bit>

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// Folds any world onto a power of two. A group is a run of one or two ranks; its first rank leads
/// it, and takes part for both. The first world - groups groups are the pairs.
struct Pairing {
  Pairing(int world_size, int rank)
      : world(world_size),
        groups(static_cast<int>(std::bit_floor(static_cast<unsigned>(world)))),
        pairs(world - groups),
        group(rank < 2 * pairs ? rank / 2 : rank - pairs),
        follows(rank != leader(group)),
        leads_a_pair(!follows && group < pairs) {}

  int leader(int of_group) const { return of_group + std::min(of_group, pairs); }
  /// The leader of the group that differs from this one in the bit `gap`.
  int partner(int gap) const { return leader(group ^ gap); }
  std::uint64_t levels() const { return std::bit_width(static_cast<std::uint64_t>(groups)) - 1; }

  /// The part of a buffer with one chunk per rank that belongs to the aligned run of `size` groups
  /// around `member`.
  Range share(Range all, int member, int size) const {
    const int first = member / size * size;
    return all.chunks(leader(first), leader(first + size), world);
  }

  /// In a leader: adds its follower's input to its own, and returns where the sum is.
  Range reduce_pair(Builder& b, Range total, Range incoming) const {
    if (!leads_a_pair) return b.input();
    b.receive(b.rank() + 1, incoming);
    b.reduce(total, b.input(), incoming);
    return total;
  }

  /// All that a follower does.
  void follow(Builder& b, Range result) const {
    b.send(b.rank() - 1, b.input());
    b.receive(b.rank() - 1, result);
  }

  int world;
  int groups;
  int pairs;
  int group;
  bool follows;
  bool leads_a_pair;
};

}  // namespace lockstep
