#include "collectives/schedules/algorithm.hpp"

#include <array>
#include <charconv>

#include <fmt/core.h>

namespace lockstep {

namespace {

/// The member of `Algorithm` that holds each collective's schedule, in the enumerators' order.
constexpr std::array emitters{
    &Algorithm::all_reduce, &Algorithm::reduce_scatter, &Algorithm::all_gather,
    &Algorithm::broadcast,  &Algorithm::all_to_all,     &Algorithm::reduce,
    &Algorithm::gather,     &Algorithm::scatter,        &Algorithm::send_recv};
static_assert(emitters.size() == collective_table.size());

}  // namespace

const Algorithm::Emit& Algorithm::emitter(Collective collective) const {
  return this->*emitters.at(static_cast<std::size_t>(collective));
}

Algorithm::Emit& Algorithm::emitter(Collective collective) {
  return this->*emitters.at(static_cast<std::size_t>(collective));
}

bool Algorithm::supports(const Shape& shape) const {
  if (shape.in_place && exchanges(shape.collective) && !exchanges_in_place) return false;
  return emitter(shape.collective) && (!supports_world || supports_world(shape.world));
}

Schedule Algorithm::schedule(const Shape& shape, int rank, std::size_t operand_limit) const {
  return record(emitter(shape.collective), shape, rank, operand_limit);
}

const std::vector<Algorithm>& built_in_algorithms() {
  static const std::vector<Algorithm> all = [] {
    std::vector list{ring_algorithm(),
                     tree_algorithm(),
                     root_algorithm(),
                     recursive_doubling_algorithm(),
                     halving_doubling_algorithm(),
                     hierarchical_algorithm()};
    for (Algorithm& algorithm : list) algorithm.built_in = true;
    return list;
  }();
  return all;
}

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names;
  for (const Algorithm& algorithm : built_in_algorithms()) names.push_back(algorithm.name);
  return names;
}

Algorithm find_algorithm(std::string_view name) {
  for (const Algorithm& algorithm : built_in_algorithms()) {
    if (algorithm.name == name) return algorithm;
  }
  constexpr std::string_view sized = "hierarchical:";
  if (!name.starts_with(sized))
    throw UsageError(unknown_word("algorithm", name, algorithm_names()));
  int ranks_per_node = 0;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + sized.size(), end, ranks_per_node).ptr != end ||
      ranks_per_node < 1 || ranks_per_node > 1 << 16) {
    throw UsageError(
        fmt::format("'{}' needs the ranks per node after its colon, as in hierarchical:8", name));
  }
  Algorithm algorithm = hierarchical_algorithm(ranks_per_node);
  algorithm.name = name;
  algorithm.built_in = true;
  return algorithm;
}

}  // namespace lockstep
