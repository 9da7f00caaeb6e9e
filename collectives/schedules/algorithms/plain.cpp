// The schedules that serve where an algorithm has none of its own. Data goes straight from the rank
// that has it to the rank that needs it.

#include "collectives/schedules/algorithms/with_others.hpp"

namespace lockstep {
namespace algorithms::plain {
namespace {

/// In place, what arrives would overwrite what is still to be sent, so a copy is sent.
Range outgoing(Builder& b) {
  if (!b.in_place() || b.world() == 1) return b.input();
  const Range copy = b.scratch(b.input().count);
  b.copy(copy, b.input());
  return copy;
}

void all_to_all(Builder& b) {
  const Range shares = outgoing(b);
  b.copy(b.output().chunk(b.rank(), b.world()), b.input().chunk(b.rank(), b.world()));
  b.exchange(with_others(b, [&](int peer) { return shares.chunk(peer, b.world()); }),
             with_others(b, [&](int peer) { return b.output().chunk(peer, b.world()); }));
}

void reduce(Builder& b) {
  if (b.rank() != b.root()) return b.send(b.root(), b.input());
  const Range incoming = b.scratch(b.world() > 1 ? b.output().count : 0);
  b.copy(b.output(), b.input());
  for (int distance = 1; distance < b.world(); ++distance) {
    b.receive(b.neighbour(distance), incoming);
    b.reduce(b.output(), b.output(), incoming);
  }
}

void gather(Builder& b) {
  if (b.rank() != b.root()) return b.send(b.root(), b.input());
  b.copy(b.output().chunk(b.rank(), b.world()), b.input());
  b.exchange({}, with_others(b, [&](int peer) { return b.output().chunk(peer, b.world()); }));
}

void scatter(Builder& b) {
  if (b.rank() != b.root()) return b.receive(b.root(), b.output());
  b.exchange(with_others(b, [&](int peer) { return b.input().chunk(peer, b.world()); }), {});
  b.copy(b.output(), b.input().chunk(b.rank(), b.world()));
}

void send_recv(Builder& b) {
  if (b.world() == 1) return b.copy(b.output(), b.input());
  b.exchange({{b.neighbour(1), outgoing(b)}}, {{b.neighbour(-1), b.output()}});
}

Claim claim(const Shape& shape, int rank) {
  const auto others = static_cast<std::uint64_t>(shape.world - 1);
  if (shape.count == 0 || others == 0) return {};
  const Claim one{shape.count, 1};
  const Claim one_each{others * shape.count, others};
  if (shape.collective == Collective::all_to_all) return one_each;
  if (shape.collective == Collective::send_recv) return one;
  if (shape.collective == Collective::scatter) return rank == shape.root ? one_each : Claim{};
  return rank == shape.root ? Claim{} : one;
}

std::uint64_t steps(const Shape& shape) {
  const auto others = static_cast<std::uint64_t>(shape.world - 1);
  return shape.collective == Collective::reduce ? others : std::min<std::uint64_t>(others, 1);
}

}  // namespace
}  // namespace algorithms::plain

Algorithm with_plain_defaults(Algorithm algorithm) {
  namespace plain = algorithms::plain;
  const Algorithm defaults{.all_to_all = plain::all_to_all,
                           .reduce = plain::reduce,
                           .gather = plain::gather,
                           .scatter = plain::scatter,
                           .send_recv = plain::send_recv};
  std::vector<Collective> added;
  for (const Collective collective : every<Collective>()) {
    if (algorithm.emitter(collective) || !defaults.emitter(collective)) continue;
    algorithm.emitter(collective) = defaults.emitter(collective);
    added.push_back(collective);
  }
  algorithm.claim = [added, own = algorithm.claim](const Shape& shape, int rank) {
    return contains(added, shape.collective) ? plain::claim(shape, rank) : own(shape, rank);
  };
  algorithm.steps = [added, own = algorithm.steps](const Shape& shape) {
    return contains(added, shape.collective) ? plain::steps(shape) : own(shape);
  };
  algorithm.exchanges_in_place = true;
  return algorithm;
}

}  // namespace lockstep
