// Every rank passes one chunk at a time to the next rank. No algorithm sends less per rank.

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {
namespace algorithms::ring {
namespace {

/// Sends chunk `first` on its way, then adds this rank's input to each chunk that passes, until
/// chunk first + 1 arrives and is complete. Partial results go to `partial(chunk)`.
template <class Partial>
void reduce_around(Builder& b, int first, Partial partial) {
  const int world = b.world();
  b.phase("rs");
  const Range inbox = b.scratch(b.input().chunk(0, world).count);
  Range outgoing = b.input().chunk(first, world);
  for (int step = 1; step < world; ++step) {
    const Range mine = b.input().chunk(first - step, world);
    const Range incoming = inbox.part(0, mine.count);
    b.exchange({{b.neighbour(1), outgoing}}, {{b.neighbour(-1), incoming}});
    outgoing = partial(first - step);
    b.reduce(outgoing, incoming, mine);
  }
  b.copy(partial(first + 1), outgoing);
}

/// Starts from the finished chunk `owned` and ends with all of them.
void gather_around(Builder& b, int owned) {
  const int world = b.world();
  b.phase("ag");
  for (int step = 0; step < world - 1; ++step) {
    b.exchange({{b.neighbour(1), b.output().chunk(owned - step, world)}},
               {{b.neighbour(-1), b.output().chunk(owned - step - 1, world)}});
  }
}

void all_reduce(Builder& b) {
  reduce_around(b, b.rank(), [&](int chunk) { return b.output().chunk(chunk, b.world()); });
  gather_around(b, b.rank() + 1);
}

void reduce_scatter(Builder& b) {
  const Range passing = b.scratch(b.output().count);
  reduce_around(b, b.rank() - 1, [&](int chunk) {
    return (chunk - b.rank()) % b.world() == 0 ? b.output() : passing;
  });
}

void all_gather(Builder& b) {
  b.copy(b.output().chunk(b.rank(), b.world()), b.input());
  gather_around(b, b.rank());
}

void broadcast(Builder& b) {
  if (b.rank() == b.root()) {
    b.copy(b.output(), b.input());
  } else {
    b.receive(b.neighbour(-1), b.output());
  }
  if (b.neighbour(1) != b.root()) b.send(b.neighbour(1), b.output());
}

/// The partial result travels once round the ring, and ends at the root.
void reduce(Builder& b) {
  const bool is_root = b.rank() == b.root();
  if (b.world() == 1) return b.copy(b.output(), b.input());
  if (b.neighbour(-1) == b.root()) return b.send(b.neighbour(1), b.input());
  const Range partial = b.scratch(b.input().count);
  b.receive(b.neighbour(-1), partial);
  b.reduce(is_root ? b.output() : partial, partial, b.input());
  if (!is_root) b.send(b.neighbour(1), partial);
}

Claim claim(const Shape& shape, int rank) {
  const auto world = static_cast<std::uint64_t>(shape.world);
  const std::uint64_t count = shape.count;
  if (count == 0) return {};
  if (shape.collective == Collective::broadcast) {
    return (rank + 1) % shape.world == shape.root ? Claim{} : Claim{count, 1};
  }
  if (shape.collective == Collective::reduce) return rank == shape.root ? Claim{} : Claim{count, 1};
  if (shape.collective != Collective::all_reduce) return {(world - 1) * count, world - 1};

  // Each phase sends every chunk but one. The reduce-scatter leaves out chunk rank + 1, and the
  // all-gather leaves out chunk rank + 2.
  Claim sent{2 * count, 2 * std::min(count, world)};
  for (const int kept : {rank + 1, rank + 2}) {
    const bool longer = static_cast<std::uint64_t>(kept) % world < count % world;
    const std::uint64_t length = count / world + (longer ? 1 : 0);
    sent.elements -= length;
    sent.messages -= length > 0 ? 1 : 0;
  }
  return sent;
}

std::uint64_t steps(const Shape& shape) {
  const int laps = shape.collective == Collective::all_reduce ? 2 : 1;
  return static_cast<std::uint64_t>(laps * (shape.world - 1));
}

}  // namespace
}  // namespace algorithms::ring

Algorithm ring_algorithm() {
  namespace own = algorithms::ring;
  return with_plain_defaults(
      {.name = "ring",
       .summary = "chunks travel round a ring: the least traffic per rank, in 2(W-1) steps",
       .all_reduce = own::all_reduce,
       .reduce_scatter = own::reduce_scatter,
       .all_gather = own::all_gather,
       .broadcast = own::broadcast,
       .reduce = own::reduce,
       .claim = own::claim,
       .steps = own::steps});
}

}  // namespace lockstep
