// Schedules whose code itself goes wrong, or that serve only some worlds.

#include <csignal>
#include <stdexcept>

#include <lockstep/schedule.hpp>

namespace {

using lockstep::Builder;

void pairwise(Builder& b) {
  const lockstep::Range theirs = b.scratch(b.input().count);
  b.copy(b.output(), b.input());
  for (int gap = 1; gap < b.world(); gap *= 2) {
    b.exchange({{b.rank() ^ gap, b.output()}}, {{b.rank() ^ gap, theirs}});
    b.reduce(b.output(), b.output(), theirs);
  }
}

void crashes(Builder& b) {
  if (b.world() == 2 && b.input().count == 3 && b.in_place()) std::raise(SIGFPE);
  pairwise(b);
}

void throws(Builder& /*b*/) { throw std::out_of_range("no such chunk"); }

void endless(Builder& b) {
  while (b.world() == 2 && b.input().count > 0) b.send(0, b.input());
  pairwise(b);
}

bool is_power_of_two(int world) { return (world & (world - 1)) == 0; }
bool is_one(int world) { return world == 1; }

}  // namespace

LOCKSTEP_SCHEDULES({.name = "pairwise", .all_reduce = pairwise, .supports_world = is_power_of_two},
                   {.name = "alone", .all_reduce = pairwise, .supports_world = is_one},
                   {.name = "careless", .all_reduce = pairwise},
                   {.name = "crashes", .all_reduce = crashes},
                   {.name = "throws", .all_reduce = throws},
                   {.name = "endless", .all_reduce = endless})
