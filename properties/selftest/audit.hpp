#pragma once

#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

/// Returns a sentence for each statement in `finding` that is not true of the planted fault. Causes
/// are compared with the fault's description. The cases that the finding says pass or fail are run
/// again in `case_runner`, which is null for a finding of the prover.
std::vector<std::string> untrue_statements(const Planted& fault, const Finding& finding,
                                           CaseRunner* case_runner);

}  // namespace lockstep
