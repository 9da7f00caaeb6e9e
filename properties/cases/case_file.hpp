#pragma once

#include "collectives/support/json_field.hpp"
#include "properties/cases/case.hpp"

namespace lockstep {

nlohmann::ordered_json case_to_json(const Case& tried);

/// Throws a UsageError that names the field at fault. Only `ranks` and each call's `dtype` and
/// `count` are required, so a case can be written by hand.
Case case_from_json(const JsonField& field);
/// Reads the case of a finding that the prover made. Such a case is not run, so it may be larger
/// than any machine could hold.
Case proved_case_from_json(const JsonField& field);
/// Throws UsageError if the case is too large to run.
void require_runnable(const Case& tried);

}  // namespace lockstep
