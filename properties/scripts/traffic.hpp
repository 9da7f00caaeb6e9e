#pragma once

#include "properties/scripts/verdict.hpp"

namespace lockstep::script {

struct TrafficVerdict {
  Check check{"traffic", Property::traffic};
  /// The most elements of gradients that rank 0 reduced in one step, if it reduced any.
  std::optional<std::uint64_t> reduced_elements{};
};

/// Holds the first `steps` steps, which all ranks must have in common, to one reduction of each
/// gradient.
TrafficVerdict judge_traffic(const Ranks& ranks, std::size_t steps);

}  // namespace lockstep::script
