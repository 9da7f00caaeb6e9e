#pragma once

#include "collectives/msccl/program.hpp"
#include "collectives/prover/prover.hpp"

namespace lockstep::msccl {

/// `shape` is one of the program's own, and stands for every count that its chunks divide. Where
/// there is a race, the values are those of one order of the steps. Traffic is in chunks.
Proof prove(const Program& program, const Shape& shape, const ProofOptions& options = {});

}  // namespace lockstep::msccl
