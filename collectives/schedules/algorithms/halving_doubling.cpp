// Rabenseifner's algorithm. Partners exchange and reduce half of their remaining data until each
// holds one reduced chunk, and then gather the chunks by doubling. It sends as much as a ring, in 2
// log2(W) steps. All-gather and broadcast reduce nothing, so they are those of recursive doubling.

#include "collectives/schedules/algorithms/pairing.hpp"

namespace lockstep {
namespace algorithms::halving_doubling {
namespace {

/// The reduce-scatter phase, which leaves the result in `block(total, pairing.group, 1)`. A block
/// is the part of a buffer that belongs to an aligned run of groups.
template <class Block>
void halve(Builder& b, const Pairing& pairing, Range total, Block block) {
  b.phase("rs");
  const Range inbox = b.scratch(b.world() > 1 ? total.count : 0);
  Range partial = pairing.reduce_pair(b, total, inbox);
  for (int gap = pairing.groups / 2; gap > 0; gap /= 2) {
    const Range incoming = block(inbox, pairing.group, gap);
    b.exchange({{pairing.partner(gap), block(partial, pairing.group ^ gap, gap)}},
               {{pairing.partner(gap), incoming}});
    b.reduce(block(total, pairing.group, gap), block(partial, pairing.group, gap), incoming);
    partial = total;
  }
  b.copy(total, partial);
}

void all_reduce(Builder& b) {
  const Pairing pairing(b.world(), b.rank());
  if (pairing.follows) return pairing.follow(b, b.output());
  const auto block = [&](Range all, int member, int size) {
    return all.chunks(member / size * size, (member / size + 1) * size, pairing.groups);
  };
  halve(b, pairing, b.output(), block);
  b.phase("ag");
  for (int gap = 1; gap < pairing.groups; gap *= 2) {
    b.exchange({{pairing.partner(gap), block(b.output(), pairing.group, gap)}},
               {{pairing.partner(gap), block(b.output(), pairing.group ^ gap, gap)}});
  }
  if (pairing.leads_a_pair) b.send(b.rank() + 1, b.output());
}

void reduce_scatter(Builder& b) {
  const Pairing pairing(b.world(), b.rank());
  if (pairing.follows) return pairing.follow(b, b.output());
  const Range total = b.scratch(b.input().count);
  halve(b, pairing, total,
        [&](Range all, int member, int size) { return pairing.share(all, member, size); });
  if (pairing.leads_a_pair) b.send(b.rank() + 1, total.chunk(b.rank() + 1, b.world()));
  b.copy(b.output(), total.chunk(b.rank(), b.world()));
}

Claim claim(const Shape& shape, int rank) {
  const Pairing pairing(shape.world, rank);
  const std::uint64_t count = shape.count;
  if (count == 0) return {};
  if (pairing.follows) return {input_count(shape.collective, count, shape.world), 1};
  const std::uint64_t to_follower = pairing.leads_a_pair ? 1 : 0;
  if (shape.collective == Collective::reduce_scatter)
    return {static_cast<std::uint64_t>(shape.world - 1) * count, pairing.levels() + to_follower};

  // At each level a leader sends its partner's block while halving and its own block while
  // doubling. Together these make one block of twice the size.
  Claim sent{to_follower * count, to_follower};
  const auto groups = static_cast<std::uint64_t>(pairing.groups);
  for (std::uint64_t half = 1; half < groups; half *= 2) {
    const std::uint64_t first = static_cast<std::uint64_t>(pairing.group) / (2 * half) * 2 * half;
    sent.elements +=
        count / groups * 2 * half + std::clamp(count % groups, first, first + 2 * half) - first;
    sent.messages += (count > first ? 1U : 0U) + (count > first + half ? 1U : 0U);
  }
  return sent;
}

}  // namespace
}  // namespace algorithms::halving_doubling

Algorithm halving_doubling_algorithm() {
  namespace own = algorithms::halving_doubling;
  const Algorithm doubling = recursive_doubling_algorithm();
  return with_plain_defaults(
      {.name = "halving-doubling",
       .summary = "partners swap halves, then double them: a ring's traffic, in 2 log2(W) steps",
       .all_reduce = own::all_reduce,
       .reduce_scatter = own::reduce_scatter,
       .all_gather = doubling.all_gather,
       .broadcast = doubling.broadcast,
       .claim =
           [doubling_claim = doubling.claim](const Shape& shape, int rank) {
             return reduces(shape.collective) ? own::claim(shape, rank)
                                              : doubling_claim(shape, rank);
           },
       .steps =
           [doubling_steps = doubling.steps](const Shape& shape) {
             const bool two_phases = shape.collective == Collective::all_reduce;
             return doubling_steps(shape) + (two_phases ? Pairing(shape.world, 0).levels() : 0);
           }});
}

}  // namespace lockstep
