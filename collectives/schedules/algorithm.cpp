#include "collectives/schedules/algorithm.hpp"

#include <charconv>
#include <utility>

#include <fmt/core.h>

namespace lockstep {

const Algorithm::Emit& Algorithm::emitter(Collective collective) const {
  switch (collective) {
    case Collective::all_reduce: return all_reduce;
    case Collective::reduce_scatter: return reduce_scatter;
    case Collective::all_gather: return all_gather;
    default: return broadcast;
  }
}

Algorithm::Emit& Algorithm::emitter(Collective collective) {
  return const_cast<Emit&>(std::as_const(*this).emitter(collective));
}

bool Algorithm::supports(const Shape& shape) const {
  return emitter(shape.collective) && (!supports_world || supports_world(shape.world));
}

Schedule Algorithm::schedule(const Shape& shape, int rank, std::size_t operand_limit) const {
  return record(emitter(shape.collective), shape, rank, operand_limit);
}

const std::vector<Algorithm>& built_in_algorithms() {
  static const std::vector<Algorithm> all = [] {
    std::vector algorithms{ring_algorithm(),
                           tree_algorithm(),
                           root_algorithm(),
                           recursive_doubling_algorithm(),
                           halving_doubling_algorithm(),
                           hierarchical_algorithm()};
    for (Algorithm& algorithm : algorithms) algorithm.built_in = true;
    return algorithms;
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
