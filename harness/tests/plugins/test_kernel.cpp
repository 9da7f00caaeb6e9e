// A kernel that is right on private buffers. On registered ones, it forgets the last rank.

#include <lockstep/kernel.hpp>

namespace {

using namespace lockstep::kernel;

template <class Policy>
void forgets_a_registered_rank(Policy& p) {
  const bool registered = p.registered();
  for_each_piece(p, [&](Span piece, std::uint64_t round) {
    const Place stage = p.stage(p.rank(), 0);
    if (!registered) p.copy(stage, p.input() + piece.first, piece.count);
    barrier(p, 0, 2 * round);
    const Place sum = p.stage(p.rank(), 1);
    p.reduce(
        1, [&](int) { return sum; }, registered && p.world() > 1 ? p.world() - 1 : p.world(),
        [&](int rank) { return registered ? p.input_of(rank) + piece.first : p.stage(rank, 0); },
        piece.count);
    barrier(p, 0, 2 * round + 1);
    p.copy(p.output() + piece.first, sum, piece.count);
    p.sync();
  });
}

}  // namespace

LOCKSTEP_DEFINE_KERNEL("forgets-a-registered-rank", forgets_a_registered_rank)
