#pragma once

#include "harness/targets/target.hpp"

namespace lockstep {

/// Some libraries work only if they are in the process from its start: the runtime of
/// AddressSanitizer, and an override that sets itself up in MPI_Init. If the target needs one that
/// is missing, this starts the worker again with it in LD_PRELOAD, and does not return.
void preload_for(const Target& target);

}  // namespace lockstep
