#pragma once

#include "properties/case.hpp"
#include "properties/observation.hpp"

// Explains a wrong output by finding the mistake that would have given just those values.
namespace lockstep {

struct Diagnosis {
  std::string cause;
  std::string explanation;  ///< Empty if no mistake fits.
};

constexpr const char* unknown_cause = "wrong-value";

/// Mistakes of arithmetic. Cheap enough for every failing case.
Diagnosis diagnose_quickly(const Case& tried, int world_rank, const Mismatch& mismatch);

/// Those, and then searches for an input that is missing, doubled, misplaced or stale.
Diagnosis diagnose(const Case& tried, int world_rank, const Mismatch& mismatch);

}  // namespace lockstep
