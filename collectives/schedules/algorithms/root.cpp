// Everything goes through one rank, as with a parameter server.

#include "collectives/schedules/algorithms/with_others.hpp"

namespace lockstep {
namespace algorithms::root {
namespace {

constexpr int hub = 0;

void reduce_here(Builder& b, Range total) {
  const Range incoming = b.scratch(b.world() > 1 ? total.count : 0);
  b.copy(total, b.input());
  for (int peer = 1; peer < b.world(); ++peer) {
    b.receive(peer, incoming);
    b.reduce(total, total, incoming);
  }
}

void send_output_to_all(Builder& b) {
  b.exchange(with_others(b, [&](int) { return b.output(); }), {});
}

void send_to_hub_and_receive(Builder& b) {
  b.send(hub, b.input());
  b.receive(hub, b.output());
}

void all_reduce(Builder& b) {
  if (b.rank() != hub) return send_to_hub_and_receive(b);
  reduce_here(b, b.output());
  send_output_to_all(b);
}

void reduce_scatter(Builder& b) {
  if (b.rank() != hub) return send_to_hub_and_receive(b);
  const Range total = b.scratch(b.input().count);
  reduce_here(b, total);
  b.exchange(with_others(b, [&](int peer) { return total.chunk(peer, b.world()); }), {});
  b.copy(b.output(), total.chunk(hub, b.world()));
}

void all_gather(Builder& b) {
  if (b.rank() != hub) return send_to_hub_and_receive(b);
  b.copy(b.output().chunk(hub, b.world()), b.input());
  b.exchange({}, with_others(b, [&](int peer) { return b.output().chunk(peer, b.world()); }));
  send_output_to_all(b);
}

void broadcast(Builder& b) {
  if (b.rank() != b.root()) return b.receive(b.root(), b.output());
  b.copy(b.output(), b.input());
  send_output_to_all(b);
}

Claim claim(const Shape& shape, int rank) {
  if (shape.count == 0) return {};
  const bool rooted = is_rooted(shape.collective);
  const auto others = static_cast<std::uint64_t>(shape.world - 1);
  if (rank == (rooted ? shape.root : hub)) {
    return {others * output_count(shape.collective, shape.count, shape.world), others};
  }
  return rooted ? Claim{} : Claim{input_count(shape.collective, shape.count, shape.world), 1};
}

std::uint64_t steps(const Shape& shape) {
  if (shape.world == 1) return 0;
  if (reduces(shape.collective)) return static_cast<std::uint64_t>(shape.world);
  return shape.collective == Collective::all_gather ? 2 : 1;
}

}  // namespace
}  // namespace algorithms::root

Algorithm root_algorithm() {
  namespace own = algorithms::root;
  return with_plain_defaults({.name = "root",
                              .summary = "everything through rank 0, as with a parameter server",
                              .all_reduce = own::all_reduce,
                              .reduce_scatter = own::reduce_scatter,
                              .all_gather = own::all_gather,
                              .broadcast = own::broadcast,
                              .claim = own::claim,
                              .steps = own::steps});
}

}  // namespace lockstep
