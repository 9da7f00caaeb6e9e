#pragma once

#include "collectives/support/json_field.hpp"
#include "properties/case.hpp"

namespace lockstep {

nlohmann::ordered_json case_to_json(const Case& tried);

/// Throws a UsageError that names the field at fault. Only `ranks` and each call's `dtype` and
/// `count` are required, so a case can be written by hand.
Case case_from_json(const JsonField& field);

}  // namespace lockstep
