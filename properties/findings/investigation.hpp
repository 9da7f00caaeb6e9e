#pragma once

#include "properties/cases/scope.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"

namespace lockstep {

/// Tells shrinking which candidates belong to another finding.
struct Bounds {
  std::function<bool(const Case&)> avoided;
  std::function<bool(const Case&, const Symptom&)> explained;
};

struct Failure {
  Case tried;
  Symptom symptom;
  std::vector<Call> history;  ///< What its workers had run before it.
};

/// Confirms a failure on fresh workers, shrinks it and explains it. `work` limits the shrinking, as
/// `CaseRunner::Effort` counts it.
Finding investigate(CaseRunner& case_runner, const SupportedCases& supported,
                    const Failure& failure, const Bounds& bounds, double work);

}  // namespace lockstep
