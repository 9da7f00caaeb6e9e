#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collectives/schedules/schedule.hpp"

namespace lockstep {

/// As a plug-in's Definition, which describes the members. Any of the functions may be empty.
struct Algorithm {
  using Emit = std::function<void(Builder&)>;

  std::string name{};
  std::string summary{};
  Emit all_reduce{};
  Emit reduce_scatter{};
  Emit all_gather{};
  Emit broadcast{};
  // Formulas, written apart from the schedule so that it can be held to them.
  std::function<Claim(const Shape&, int rank)> claim{};
  std::function<std::uint64_t(const Shape&)> steps{};
  std::function<bool(int world)> supports_world{};
  bool built_in = false;  ///< `find_algorithm` gives it, so its formulas are at hand anywhere.

  const Emit& emitter(Collective collective) const;
  Emit& emitter(Collective collective);
  bool supports(const Shape& shape) const;
  Schedule schedule(const Shape& shape, int rank, std::size_t operand_limit = most_operands) const;
};

constexpr int default_ranks_per_node = 4;

Algorithm ring_algorithm();
Algorithm tree_algorithm();
Algorithm root_algorithm();
Algorithm recursive_doubling_algorithm();
Algorithm halving_doubling_algorithm();
Algorithm hierarchical_algorithm(int ranks_per_node = default_ranks_per_node);

const std::vector<Algorithm>& built_in_algorithms();
std::vector<std::string> algorithm_names();

/// Also takes "hierarchical:N", for N ranks per node. Throws UsageError, naming a near miss, if
/// there is none.
Algorithm find_algorithm(std::string_view name);

}  // namespace lockstep
