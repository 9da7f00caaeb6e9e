#pragma once

#include "properties/cases/scope.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"

// The sweep meets a fault by chance. To say where the fault is absent, its own case is run there.
namespace lockstep {

/// Tries the finding in a world where it has not been seen, and notes whether it fails or passes.
void survey_world(CaseRunner& case_runner, const SupportedCases& supported, Finding& finding);

/// Gives the finding that a failure belongs to, or null if none explains it.
using Owner = std::function<Finding*(const Case&, const Symptom&)>;

/// Tries it with other types, operators, collectives and placement. `supported` is of its own
/// world.
void survey_arguments(CaseRunner& case_runner, const SupportedCases& supported, Finding& finding,
                      const Owner& owner);

/// Tries it with other inputs, and notes whether it needs certain values and how it is diagnosed.
void survey_inputs(CaseRunner& case_runner, Finding& finding);

}  // namespace lockstep
