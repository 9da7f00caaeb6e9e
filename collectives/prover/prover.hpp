#pragma once

#include "collectives/prover/trace.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// The largest world and count that can be proved.
constexpr int max_proved_world = 2048;
constexpr std::size_t max_proved_count = std::size_t{1} << 44;

struct ProofOptions {
  /// A schedule with more operands than this gets the status `too_large`.
  std::size_t operand_limit = max_operands;
  Trace* trace = nullptr;  ///< If this is set, it is filled in for as far as the schedule runs.
};

/// Proves exactly the steps that the executor would run. Exceptions that the algorithm throws reach
/// the caller.
Proof prove(const Algorithm& algorithm, const Shape& shape, const ProofOptions& options = {});

}  // namespace lockstep
