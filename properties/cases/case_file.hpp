#pragma once

#include "collectives/support/json_field.hpp"
#include "properties/cases/case.hpp"

namespace lockstep {

nlohmann::ordered_json case_to_json(const Case& tried);

/// Throws a UsageError that names the field at fault. Only `ranks` and each call's `dtype` and
/// `count` are required, so a case can be written by hand.
Case case_from_json(const JsonField& field);
/// The case of a proof's finding. It never runs, so it may be larger than any machine.
Case proved_case_from_json(const JsonField& field);
/// Throws UsageError if the case is beyond the limits of one that runs.
void require_runnable(const Case& tried);

}  // namespace lockstep
