#pragma once

#include "collectives/prover/trace.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// The largest world and count that can be proved.
constexpr int most_proved_world = 2048;
constexpr std::size_t most_proved_count = std::size_t{1} << 44;

struct ProofOptions {
  std::size_t operand_limit = most_operands;  ///< Beyond it, the status is `too_large`.
  Trace* trace = nullptr;                     ///< Filled as far as the schedule runs.
};

/// Proves the very steps that the executor would run. Exceptions from the algorithm pass through.
Proof prove(const Algorithm& algorithm, const Shape& shape, const ProofOptions& options = {});

}  // namespace lockstep
