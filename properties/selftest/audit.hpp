#pragma once

#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

/// The statements in a finding that are not true of the planted fault, each as a sentence. Causes
/// are held to the fault's description. What the finding says of cases is tried again in
/// `case_runner`, which is null for a finding of the prover.
std::vector<std::string> untrue_statements(const Planted& fault, const Finding& finding,
                                           CaseRunner* case_runner);

}  // namespace lockstep
