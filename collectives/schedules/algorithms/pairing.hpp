#pragma once

#include <bit>

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// Divides a world of any size into a number of groups that is a power of two. The first world -
/// groups groups are pairs of neighbouring ranks, and the rest are single ranks. The first rank of
/// a group is its leader, and takes part in the algorithm for the whole group. The second rank of a
/// pair is its follower.
struct Pairing {
  Pairing(int world_size, int rank)
      : world(world_size),
        groups(static_cast<int>(std::bit_floor(static_cast<unsigned>(world)))),
        pairs(world - groups),
        group(rank < 2 * pairs ? rank / 2 : rank - pairs),
        follows(rank != leader(group)),
        leads_a_pair(!follows && group < pairs) {}

  int leader(int of_group) const { return of_group + std::min(of_group, pairs); }
  /// Returns the leader of the group whose number differs from this group's in the bit `gap`.
  int partner(int gap) const { return leader(group ^ gap); }
  std::uint64_t levels() const { return std::bit_width(static_cast<std::uint64_t>(groups)) - 1; }

  /// Returns the chunks of `all`, which has one for each rank, that belong to the aligned run of
  /// `size` groups that contains the group `member`.
  Range share(Range all, int member, int size) const {
    const int first = member / size * size;
    return all.chunks(leader(first), leader(first + size), world);
  }

  /// Reduces the follower's input, if there is a follower, with the leader's own. Returns the range
  /// that holds the result.
  Range reduce_pair(Builder& b, Range total, Range incoming) const {
    if (!leads_a_pair) return b.input();
    b.receive(b.rank() + 1, incoming);
    b.reduce(total, b.input(), incoming);
    return total;
  }

  /// A follower only sends its input to its leader, and receives the result from it.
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
