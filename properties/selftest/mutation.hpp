#pragma once

#include <optional>

#include "collectives/schedules/algorithm.hpp"
#include "collectives/support/random.hpp"

namespace lockstep {

/// An algorithm whose schedules for one shape have had one small change.
struct Mutant {
  Algorithm algorithm;  ///< Valid only for that shape. It keeps the original's traffic formula.
  std::string change;   ///< Says which step was changed, and how.
};

/// Applies a random mutation to a random step. Returns nothing if the mutation that was drawn does
/// not apply to that step.
std::optional<Mutant> mutate(const Algorithm& original, const Shape& shape, Random& random);

}  // namespace lockstep
