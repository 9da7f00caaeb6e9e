#pragma once

#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep {

/// Checks the outputs against the definition of their collective, once all steps have run. It
/// examines provenance first and then, if all ranks get the same reduction, replica identity. It
/// adds only the first flaw to the proof.
void check_postcondition(SymbolicMemory& memory, const SiteNamer& name, Proof& proof);

}  // namespace lockstep
