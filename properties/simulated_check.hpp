#pragma once

#include "properties/check.hpp"

namespace lockstep {

/// Takes the place of the sweep on simulated GPUs, where there is time for only hundreds of cases.
/// It shares out a budget of counted work, chooses sizes by what the target launches, and ends at
/// the first violation that is not known.
void check_simulated(Runner& runner, const Scope& scope, CheckReport& report,
                     const CheckProgress& progress, const KnownFaults& known);

}  // namespace lockstep
