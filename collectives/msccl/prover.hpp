#pragma once

#include "collectives/msccl/program.hpp"
#include "collectives/prover/prover.hpp"

namespace lockstep::msccl {

/// Proves a program. `shape` must be one of `program.shapes()`, and stands for every count that
/// divides evenly into its chunks. If there is a race, the values that are checked come from one
/// order of the steps. Traffic is counted in chunks.
Proof prove(const Program& program, const Shape& shape, const ProofOptions& options = {});

}  // namespace lockstep::msccl
