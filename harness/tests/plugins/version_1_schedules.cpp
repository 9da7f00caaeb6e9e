// A library with two schedules, laid out as version 1 of lockstep/schedule.hpp had them.

#include <array>

#include <lockstep/schedule.hpp>

namespace {

using lockstep::Builder;

struct DefinitionOfVersion1 {
  const char* name;
  void (*all_reduce)(Builder&);
  std::array<void*, 6> others;
};

void swap_and_add(Builder& b) {
  const lockstep::Range theirs = b.scratch(b.input().count);
  b.exchange({{b.neighbour(1), b.input()}}, {{b.neighbour(1), theirs}});
  b.reduce(b.output(), b.input(), theirs);
}

void only_copy(Builder& b) { b.copy(b.output(), b.input()); }

}  // namespace

extern "C" __attribute__((visibility("default"))) const lockstep::Definitions*
lockstep_schedules() {
  static const std::array<DefinitionOfVersion1, 2> all{
      {{"right", swap_and_add, {}}, {"wrong", only_copy, {}}}};
  static const lockstep::Definitions list{
      1, reinterpret_cast<const lockstep::Definition*>(all.data()), all.size()};
  return &list;
}
