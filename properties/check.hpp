#pragma once

#include "properties/check_progress.hpp"
#include "properties/check_report.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

/// Runs the sweep and then random cases at each world size, and adds what it finds to the report.
/// If this throws, `report` holds all that was found until then.
void check(Runner& runner, const Scope& scope, CheckReport& report,
           const CheckProgress& progress = {}, const KnownFaults& known = {});

}  // namespace lockstep
