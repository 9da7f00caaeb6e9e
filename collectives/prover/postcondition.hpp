#pragma once

#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep {

/// Holds the outputs to their collective, once all steps have run: provenance, and if that holds
/// in an all-reduce, replica identity. Adds the first flaw, if any.
void examine_outputs(SymbolicMemory& memory, const SiteNamer& name, Proof& proof);

}  // namespace lockstep
