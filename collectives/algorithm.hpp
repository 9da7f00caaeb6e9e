#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collectives/schedule.hpp"

namespace lockstep {

/// What one rank sends in one collective.
struct Claim {
  std::uint64_t elements = 0;
  std::uint64_t messages = 0;
};

struct Algorithm {
  std::string name;
  std::string summary;
  void (*all_reduce)(Builder&);
  void (*reduce_scatter)(Builder&);
  void (*all_gather)(Builder&);
  void (*broadcast)(Builder&);
  /// A formula, written apart from the schedule so that the traffic counters can be held to it.
  Claim (*claim)(const Shape&, int rank);

  Schedule schedule(const Shape& shape, int rank) const;
};

Algorithm ring_algorithm();
Algorithm tree_algorithm();
Algorithm root_algorithm();

const std::vector<Algorithm>& built_in_algorithms();
std::vector<std::string> algorithm_names();

/// Throws UsageError, with the nearest name, if there is none.
const Algorithm& find_algorithm(std::string_view name);

}  // namespace lockstep
