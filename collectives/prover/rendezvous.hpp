#pragma once

#include "collectives/prover/symbolic_memory.hpp"
#include "collectives/prover/trace.hpp"

namespace lockstep {

/// Runs all ranks' schedules on symbolic memory with no buffering: a send ends only with its
/// receive. Receives name their peer and match in order, so more buffering changes neither what
/// matches nor any value, and cannot stop what this lets through.
///
/// Each step must be free of flaws of its own. Examines matching and progress, and sets the
/// proof's steps. `trace` may be null.
void run_unbuffered(const std::vector<Schedule>& schedules, SymbolicMemory& memory,
                    const SiteNamer& name, Proof& proof, Trace* trace);

}  // namespace lockstep
