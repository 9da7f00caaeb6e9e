// An example schedule. A partial sum passes along the chain of ranks, and the result passes back.
//
//   c++ -O2 -shared -fPIC -I collectives/include examples/chain_schedule.cpp -o chain.so
//   lockstep prove ./chain.so
//   lockstep check ./chain.so ./chain.so@mpi

#include <lockstep/schedule.hpp>

using lockstep::Builder;
using lockstep::Range;

static void all_reduce(Builder& b) {
  const bool first = b.rank() == 0;
  const bool last = b.rank() == b.world() - 1;
  if (first) {
    b.copy(b.output(), b.input());
  } else {
    const Range partial = b.scratch(b.input().count);
    b.receive(b.rank() - 1, partial);
    b.reduce(b.output(), partial, b.input());
  }
  if (!last) {
    b.send(b.rank() + 1, b.output());
    b.receive(b.rank() + 1, b.output());
  }
  if (!first) b.send(b.rank() - 1, b.output());
}

// This is optional. It gives the elements and messages that a rank sends, and Lockstep checks the
// actual traffic against it.
static lockstep::Claim claim(const lockstep::Shape& shape, int rank) {
  const unsigned neighbours = (rank > 0 ? 1U : 0U) + (rank < shape.world - 1 ? 1U : 0U);
  return {neighbours * shape.count, shape.count > 0 ? neighbours : 0};
}

LOCKSTEP_SCHEDULES({.name = "chain", .all_reduce = all_reduce, .claim = claim})
