// A sound schedule for two ranks, whose ends group their transfers differently.

#include <lockstep/schedule.hpp>

namespace {

void all_reduce(lockstep::Builder& b) {
  const lockstep::Range theirs = b.scratch(b.input().count);
  if (b.rank() == 0) {
    b.exchange({{1, b.input()}}, {{1, theirs}});
    b.reduce(b.output(), b.input(), theirs);
  } else {
    b.receive(0, theirs);
    b.send(0, b.input());
    b.reduce(b.output(), theirs, b.input());
  }
}

bool is_two(int world) { return world == 2; }

}  // namespace

LOCKSTEP_SCHEDULES({.name = "uneven", .all_reduce = all_reduce, .supports_world = is_two})
