#pragma once

#include "properties/findings/investigation.hpp"

namespace lockstep {

/// Takes the place of `investigate` on simulated GPUs. There a case on fresh workers always ends in
/// the same way, so it never needs a rerun, but a changed case may need other machine seeds.
Investigated investigate_simulated(CaseRunner& runner, const SupportedCases& supported,
                                   const Failure& failure, double max_work);

}  // namespace lockstep
