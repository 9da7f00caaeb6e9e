#pragma once

#include <optional>

#include "collectives/schedules/algorithm.hpp"
#include "collectives/support/random.hpp"

namespace lockstep {

/// An algorithm's schedules for one shape, with one small change.
struct Mutant {
  Algorithm algorithm;  ///< Only for that shape. It keeps the original's traffic formula.
  std::string change;
};

/// Empty if the change that was drawn does not apply to these schedules.
std::optional<Mutant> mutate(const Algorithm& original, const Shape& shape, Random& random);

}  // namespace lockstep
