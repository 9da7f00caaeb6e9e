// Partners at distances 1, 2, 4 and so on exchange all the data that they have. This takes the
// fewest steps, so it suits small buffers.

#include "collectives/schedules/algorithms/pairing.hpp"

namespace lockstep {
namespace algorithms::recursive_doubling {
namespace {

/// Leaves the whole reduction in every leader's `total`.
void reduce_among_leaders(Builder& b, const Pairing& pairing, Range total) {
  const Range incoming = b.scratch(b.world() > 1 ? total.count : 0);
  Range partial = pairing.reduce_pair(b, total, incoming);
  for (int gap = 1; gap < pairing.groups; gap *= 2) {
    b.exchange({{pairing.partner(gap), partial}}, {{pairing.partner(gap), incoming}});
    b.reduce(total, partial, incoming);
    partial = total;
  }
  b.copy(total, partial);
}

void all_reduce(Builder& b) {
  const Pairing pairing(b.world(), b.rank());
  if (pairing.follows) return pairing.follow(b, b.output());
  reduce_among_leaders(b, pairing, b.output());
  if (pairing.leads_a_pair) b.send(b.rank() + 1, b.output());
}

void reduce_scatter(Builder& b) {
  const Pairing pairing(b.world(), b.rank());
  if (pairing.follows) return pairing.follow(b, b.output());
  const Range total = b.scratch(b.input().count);
  reduce_among_leaders(b, pairing, total);
  if (pairing.leads_a_pair) b.send(b.rank() + 1, total.chunk(b.rank() + 1, b.world()));
  b.copy(b.output(), total.chunk(b.rank(), b.world()));
}

void all_gather(Builder& b) {
  const Pairing pairing(b.world(), b.rank());
  if (pairing.follows) return pairing.follow(b, b.output());
  b.copy(b.output().chunk(b.rank(), b.world()), b.input());
  if (pairing.leads_a_pair) b.receive(b.rank() + 1, b.output().chunk(b.rank() + 1, b.world()));
  for (int gap = 1; gap < pairing.groups; gap *= 2) {
    b.exchange({{pairing.partner(gap), pairing.share(b.output(), pairing.group, gap)}},
               {{pairing.partner(gap), pairing.share(b.output(), pairing.group ^ gap, gap)}});
  }
  if (pairing.leads_a_pair) b.send(b.rank() + 1, b.output());
}

/// The number of ranks that have the data doubles in each step.
void broadcast(Builder& b) {
  const int place = wrapped(b.rank() - b.root(), b.world());
  if (place == 0) b.copy(b.output(), b.input());
  for (int gap = 1; gap < b.world(); gap *= 2) {
    if (place < gap && place + gap < b.world()) b.send(b.neighbour(gap), b.output());
    if (place >= gap && place < 2 * gap) b.receive(b.neighbour(-gap), b.output());
  }
}

Claim claim(const Shape& shape, int rank) {
  if (shape.count == 0) return {};
  if (shape.collective == Collective::broadcast) {
    const auto place = static_cast<std::uint64_t>(wrapped(rank - shape.root, shape.world));
    const auto beyond = static_cast<std::uint64_t>(shape.world) - 1 - place;
    const std::uint64_t sends = std::bit_width(beyond >> std::bit_width(place));
    return {sends * shape.count, sends};
  }
  const Pairing pairing(shape.world, rank);
  const std::uint64_t input = input_count(shape.collective, shape.count, shape.world);
  if (pairing.follows) return {input, 1};
  Claim sent{pairing.levels() * input, pairing.levels()};
  if (shape.collective == Collective::all_gather) {
    sent.elements = 0;
    for (int size = 1; size < pairing.groups; size *= 2) {
      const int pairs_among = std::clamp(pairing.pairs - pairing.group / size * size, 0, size);
      sent.elements += static_cast<std::uint64_t>(size + pairs_among) * shape.count;
    }
  }
  if (!pairing.leads_a_pair) return sent;
  return {sent.elements + output_count(shape.collective, shape.count, shape.world),
          sent.messages + 1};
}

std::uint64_t steps(const Shape& shape) {
  const Pairing pairing(shape.world, 0);
  const std::uint64_t pair_steps = shape.collective == Collective::broadcast ? 1 : 2;
  return pairing.levels() + (pairing.pairs > 0 ? pair_steps : 0);
}

}  // namespace
}  // namespace algorithms::recursive_doubling

Algorithm recursive_doubling_algorithm() {
  namespace own = algorithms::recursive_doubling;
  return with_plain_defaults(
      {.name = "recursive-doubling",
       .summary = "partners at doubling distances swap whole buffers, in log2(W) steps",
       .all_reduce = own::all_reduce,
       .reduce_scatter = own::reduce_scatter,
       .all_gather = own::all_gather,
       .broadcast = own::broadcast,
       .claim = own::claim,
       .steps = own::steps});
}

}  // namespace lockstep
