#pragma once

#include "properties/cases/scope.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"
#include "properties/findings/same_fault.hpp"

namespace lockstep {

/// Keeps shrinking from sliding out of the new fault and into one that is already known.
struct OtherFindings {
  /// Whether the case would only repeat a known hang, crash or error, and so should not run.
  std::function<bool(const Case&)> avoid;
  /// Whether the failure belongs to one of them.
  std::function<bool(const Case&, const Symptom&)> explain;
};

struct Investigated {
  Finding finding;
  Signature signature;
};

/// Reproduces a failure on fresh workers, shrinks it, diagnoses it and finds out what it needs.
/// `max_work` limits the shrinking, in the units of `CaseRunner::Effort::work`.
Investigated investigate(CaseRunner& runner, const SupportedCases& supported,
                         const Failure& failure, const OtherFindings& others, double max_work);

}  // namespace lockstep
