#pragma once

#include "collectives/prover/symbolic_memory.hpp"
#include "collectives/prover/trace.hpp"

namespace lockstep {

/// Runs all ranks' schedules on symbolic memory with no buffering, so that a send completes only
/// together with its receive. Receives name their peer and match in order. More buffering therefore
/// changes neither the matches nor any value, and cannot block a schedule that finishes here.
///
/// The steps must already have passed `first_step_flaw`. This examines matching and progress, and
/// sets `proof.steps`. `trace` may be null.
void run_unbuffered(const std::vector<Schedule>& schedules, SymbolicMemory& memory,
                    const SiteNamer& name, Proof& proof, Trace* trace);

}  // namespace lockstep
