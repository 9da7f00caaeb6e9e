#include "collectives/schedules/algorithm.hpp"

#include <array>
#include <charconv>
#include <utility>

#include <fmt/core.h>

namespace lockstep {

namespace {

/// Returns the member of `Algorithm` that holds the collective's schedule, or null if none does.
Algorithm::Emit Algorithm::*emitter_member(Collective collective) {
  constexpr std::array members{std::pair{Collective::all_reduce, &Algorithm::all_reduce},
                               std::pair{Collective::reduce_scatter, &Algorithm::reduce_scatter},
                               std::pair{Collective::all_gather, &Algorithm::all_gather},
                               std::pair{Collective::broadcast, &Algorithm::broadcast}};
  for (const auto& [key, member] : members) {
    if (key == collective) return member;
  }
  return nullptr;
}

}  // namespace

const Algorithm::Emit& Algorithm::emitter(Collective collective) const {
  static const Emit none;
  const auto member = emitter_member(collective);
  return member != nullptr ? this->*member : none;
}

Algorithm::Emit& Algorithm::emitter(Collective collective) {
  const auto member = emitter_member(collective);
  if (member == nullptr)
    throw std::logic_error("an Algorithm cannot hold a " + name_of(collective));
  return this->*member;
}

bool Algorithm::supports(const Shape& shape) const {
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
