#pragma once

#include "properties/judges/hypotheses.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {

/// Returns the mistakes that would give all the wrong elements of a reduction that only MPI has.
std::vector<Hypothesis> find_mpi_hypotheses(const Call& call, const OutputCheck& check,
                                            const Mismatch& mismatch);

}  // namespace lockstep
