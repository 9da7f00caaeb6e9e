#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collectives/schedules/schedule.hpp"

namespace lockstep {

/// A built-in or loaded algorithm. Its members mean the same as those of `Definition` in
/// lockstep/schedule.hpp, and any of the functions may be empty.
struct Algorithm {
  using Emit = std::function<void(Builder&)>;

  std::string name{};
  std::string summary{};
  Emit all_reduce{};
  Emit reduce_scatter{};
  Emit all_gather{};
  Emit broadcast{};
  Emit all_to_all{};
  Emit reduce{};
  Emit gather{};
  Emit scatter{};
  Emit send_recv{};
  // These formulas are written independently of the schedule, so that the schedule can be checked
  // against them. They may be asked only about shapes that the algorithm supports.
  std::function<Claim(const Shape&, int rank)> claim{};
  std::function<std::uint64_t(const Shape&)> steps{};
  std::function<bool(int world)> supports_world{};
  bool exchanges_in_place = false;
  /// Whether `find_algorithm` knows it, so that any process can look up its formulas by name.
  bool built_in = false;

  /// Returns the function that builds the collective's schedule. It is empty if the algorithm has
  /// no such schedule.
  const Emit& emitter(Collective collective) const;
  Emit& emitter(Collective collective);
  bool supports(const Shape& shape) const;
  Schedule schedule(const Shape& shape, int rank, std::size_t operand_limit = max_operands) const;
};

constexpr int default_ranks_per_node = 4;

Algorithm ring_algorithm();
Algorithm tree_algorithm();
Algorithm root_algorithm();
Algorithm recursive_doubling_algorithm();
Algorithm halving_doubling_algorithm();
Algorithm hierarchical_algorithm(int ranks_per_node = default_ranks_per_node);

/// Gives the algorithm a plain schedule, with its formulas, for each of all-to-all, reduce, gather,
/// scatter and send-recv that it lacks.
Algorithm with_plain_defaults(Algorithm algorithm);

const std::vector<Algorithm>& built_in_algorithms();
std::vector<std::string> algorithm_names();

/// Finds a built-in algorithm by name; "hierarchical:N" has N ranks per node. Throws a UsageError
/// that suggests a similar name if there is none.
Algorithm find_algorithm(std::string_view name);

}  // namespace lockstep
