#pragma once

#include "properties/cases/scope.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"

// The sweep meets a fault by chance, so its silence in one place shows nothing. Before a finding
// says where its fault is absent, these functions run the finding's own case there.
namespace lockstep {

/// Runs the case in a world where the fault has not been seen, and notes whether it passes. If the
/// check `has_failed`, a hang there cannot change its verdict, and is not waited out.
void survey_world(CaseRunner& runner, const SupportedCases& supported, Finding& finding,
                  bool has_failed);

/// Returns the finding that a failure belongs to, or null if it belongs to none.
using FindOwner = std::function<Finding*(const Case&, const Symptom&)>;

/// Runs the case with other types, operators, collectives and placement, and notes which of those
/// the fault needs. `supported` must be that of the case's own world.
void survey_arguments(CaseRunner& runner, const SupportedCases& supported, Finding& finding,
                      const FindOwner& find_owner);

/// Runs the case with other inputs, and notes whether it ever passes and how it is diagnosed.
void survey_inputs(CaseRunner& runner, Finding& finding);

}  // namespace lockstep
