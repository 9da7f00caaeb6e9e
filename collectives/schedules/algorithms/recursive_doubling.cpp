// Partners at distances 1, 2, 4, ... swap all that they have: the fewest steps, for small buffers.

#include "collectives/schedules/algorithms/pairing.hpp"

namespace lockstep {
namespace {

/// Leaves the whole reduction in every leader's `total`.
void reduce_among_leaders(Builder& b, const Fold& fold, Range total) {
  const Range incoming = b.scratch(b.world() > 1 ? total.count : 0);
  Range partial = fold.fold_in(b, total, incoming);
  for (int gap = 1; gap < fold.groups; gap *= 2) {
    b.exchange({{fold.partner(gap), partial}}, {{fold.partner(gap), incoming}});
    b.reduce(total, partial, incoming);
    partial = total;
  }
  b.copy(total, partial);
}

void all_reduce(Builder& b) {
  const Fold fold(b.world(), b.rank());
  if (fold.follows) return fold.follow(b, b.output());
  reduce_among_leaders(b, fold, b.output());
  if (fold.leads_a_pair) b.send(b.rank() + 1, b.output());
}

void reduce_scatter(Builder& b) {
  const Fold fold(b.world(), b.rank());
  if (fold.follows) return fold.follow(b, b.output());
  const Range total = b.scratch(b.input().count);
  reduce_among_leaders(b, fold, total);
  if (fold.leads_a_pair) b.send(b.rank() + 1, total.chunk(b.rank() + 1, b.world()));
  b.copy(b.output(), total.chunk(b.rank(), b.world()));
}

void all_gather(Builder& b) {
  const Fold fold(b.world(), b.rank());
  if (fold.follows) return fold.follow(b, b.output());
  b.copy(b.output().chunk(b.rank(), b.world()), b.input());
  if (fold.leads_a_pair) b.receive(b.rank() + 1, b.output().chunk(b.rank() + 1, b.world()));
  for (int gap = 1; gap < fold.groups; gap *= 2) {
    b.exchange({{fold.partner(gap), fold.share(b.output(), fold.group, gap)}},
               {{fold.partner(gap), fold.share(b.output(), fold.group ^ gap, gap)}});
  }
  if (fold.leads_a_pair) b.send(b.rank() + 1, b.output());
}

/// The ranks that have the data double in each step.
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
  const Fold fold(shape.world, rank);
  const std::uint64_t input = input_count(shape.collective, shape.count, shape.world);
  if (fold.follows) return {input, 1};
  Claim sent{fold.levels() * input, fold.levels()};
  if (shape.collective == Collective::all_gather) {
    sent.elements = 0;
    for (int size = 1; size < fold.groups; size *= 2) {
      const int pairs_among = std::clamp(fold.pairs - fold.group / size * size, 0, size);
      sent.elements += static_cast<std::uint64_t>(size + pairs_among) * shape.count;
    }
  }
  if (!fold.leads_a_pair) return sent;
  return {sent.elements + output_count(shape.collective, shape.count, shape.world),
          sent.messages + 1};
}

std::uint64_t steps(const Shape& shape) {
  const Fold fold(shape.world, 0);
  const std::uint64_t folding = shape.collective == Collective::broadcast ? 1 : 2;
  return fold.levels() + (fold.pairs > 0 ? folding : 0);
}

}  // namespace

Algorithm recursive_doubling_algorithm() {
  return {"recursive-doubling",
          "partners at doubling distances swap whole buffers, in log2(W) steps",
          all_reduce,
          reduce_scatter,
          all_gather,
          broadcast,
          claim,
          steps};
}

}  // namespace lockstep
