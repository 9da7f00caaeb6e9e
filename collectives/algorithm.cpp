#include "collectives/algorithm.hpp"

namespace lockstep {

Schedule Algorithm::schedule(const Shape& shape, int rank) const {
  Builder builder(shape, rank);
  switch (shape.collective) {
    case Collective::all_reduce: all_reduce(builder); break;
    case Collective::reduce_scatter: reduce_scatter(builder); break;
    case Collective::all_gather: all_gather(builder); break;
    case Collective::broadcast: broadcast(builder); break;
  }
  return builder.finish();
}

const std::vector<Algorithm>& built_in_algorithms() {
  static const std::vector<Algorithm> all{ring_algorithm(), tree_algorithm(), root_algorithm()};
  return all;
}

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names;
  for (const Algorithm& algorithm : built_in_algorithms()) names.push_back(algorithm.name);
  return names;
}

const Algorithm& find_algorithm(std::string_view name) {
  for (const Algorithm& algorithm : built_in_algorithms()) {
    if (algorithm.name == name) return algorithm;
  }
  throw UsageError(unknown_word("algorithm", name, algorithm_names()));
}

}  // namespace lockstep
