#pragma once

#include <functional>

#include "collectives/prover/proof.hpp"

namespace lockstep {

struct Algorithm;

/// The prover and the black-box properties share no logic, so each is a check on the other.
struct MutationScore {
  std::size_t mutants = 0;
  std::size_t wrong = 0;       ///< In value, order of summation or traffic, says the prover.
  std::size_t reordered = 0;   ///< Of those, wrong only in the order.
  std::size_t caught = 0;      ///< Of those, by the same property.
  std::size_t proved = 0;      ///< The change made no difference.
  std::size_t passed = 0;      ///< Of those.
  std::size_t unrunnable = 0;  ///< They would hang or leave their buffers, and are not run.
  std::vector<std::string> disagreements{};
};

using ProveShape = std::function<Proof(const Algorithm&, const Shape&)>;

/// Mutates the built-in algorithms at small shapes, and runs the mutants on threads.
MutationScore run_mutation_test(std::size_t mutants, std::uint64_t seed, const ProveShape& prove);

}  // namespace lockstep
