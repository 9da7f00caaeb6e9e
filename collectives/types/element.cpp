#include "collectives/types/element.hpp"

#include <algorithm>

namespace lockstep {
namespace {

static_assert(std::ranges::all_of(type_table,
                                  [](const TypeInfo& type) {
                                    return type.bits == 8 || type.bits == 16 || type.bits == 32 ||
                                           type.bits == 64;
                                  }),
              "buffers are addressed in elements of 1, 2, 4 or 8 bytes");

static_assert(std::ranges::all_of(type_table,
                                  [](const TypeInfo& type) {
                                    return std::ranges::count(type_table, type.order,
                                                              &TypeInfo::order) == 1;
                                  }),
              "each type needs a place of its own in the order of simplicity");

template <class Predicate>
constexpr bool holds_for_all_collectives(Predicate holds) {
  for (std::size_t i = 0; i < collective_table.size(); ++i) {
    if (!holds(static_cast<Collective>(i), collective_table[i])) return false;
  }
  return true;
}

// The installed header cannot include the table, so it states the sizes of the buffers again.
static_assert(holds_for_all_collectives([](Collective collective, const CollectiveInfo& info) {
                return input_count(collective, 1, 2) == (info.input == Chunks::one ? 1 : 2) &&
                       output_count(collective, 1, 2) == (info.output == Chunks::one ? 1 : 2);
              }),
              "input_count and output_count in lockstep/schedule.hpp must agree with each row");

static_assert(holds_for_all_collectives([](Collective, const CollectiveInfo& info) {
                return info.reduces == (info.source({0, 0, 2, 0}).rank == ChunkSource::all_ranks) &&
                       info.bus_factor(2) > 0 &&
                       (info.rooted || info.outputs != OutputKind::root_only);
              }),
              "a collective's row contradicts itself");

template <class Table>
Spellings spellings_from_table(std::string_view kind, const Table& table) {
  Spellings known{kind, {}};
  for (const auto& row : table) {
    known.names.emplace_back(row.name);
    for (const std::string& alias : split(row.aliases, ' ')) {
      if (!alias.empty()) known.aliases.emplace_back(alias, row.name);
    }
  }
  return known;
}

}  // namespace

const Spellings& spellings(DType) {
  static const Spellings known = spellings_from_table("type", type_table);
  return known;
}

const Spellings& spellings(Op) {
  static const Spellings known{
      "operator",
      {"sum", "prod", "min", "max", "avg", "land", "lor", "lxor", "band", "bor", "bxor", "minloc",
       "maxloc", "user-commutative", "user-noncommutative", "mulsum"}};
  return known;
}

std::vector<Op> arithmetic_ops() {
  std::vector<Op> ops = every<Op>();
  std::erase_if(ops, [](Op op) { return op > Op::avg; });
  return ops;
}

const Spellings& spellings(Collective) {
  static const Spellings known = spellings_from_table("collective", collective_table);
  return known;
}

}  // namespace lockstep
