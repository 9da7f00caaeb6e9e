#pragma once

#include <functional>

#include "collectives/prover/proof.hpp"

namespace lockstep {

struct Algorithm;

/// How well the prover and the black-box properties agree about mutants. They share no logic, so
/// each is a check on the other.
struct MutationScore {
  std::size_t mutants = 0;
  std::size_t wrong = 0;      ///< The prover found a wrong value, summation order or traffic.
  std::size_t reordered = 0;  ///< Wrong mutants in which only the summation order is wrong.
  std::size_t caught = 0;     ///< Wrong mutants that failed the property that the prover named.
  std::size_t proved = 0;     ///< The prover found that the mutation made no difference.
  std::size_t passed = 0;     ///< Proved mutants that also passed the properties.
  /// Mutants that were not run, as they would hang or overrun a buffer.
  std::size_t unrunnable = 0;
  std::vector<std::string> disagreements{};
};

using ProveShape = std::function<Proof(const Algorithm&, const Shape&)>;

/// Mutates the built-in algorithms at small shapes, and runs the mutants on threads.
MutationScore run_mutation_test(std::size_t mutants, std::uint64_t seed, const ProveShape& prove);

}  // namespace lockstep
