#include "harness/report/results.hpp"

namespace lockstep {

const Spellings& spellings(Standing) {
  static const Spellings known{"verdict", {"pass", "fail", "skipped"}};
  return known;
}

bool fails(const Finding& finding, bool strict) {
  return !finding.accepted && (strict || finding.symptom.severity == Severity::violation);
}

Standing TargetResult::standing(bool strict) const {
  const auto failing = [&](const Finding& finding) { return fails(finding, strict); };
  if (std::any_of(report.findings.begin(), report.findings.end(), failing) ||
      (strict && !stale_known_findings.empty())) {
    return Standing::fail;
  }
  return shortfall.empty() ? Standing::pass : Standing::skipped;
}

ExitCode exit_code(const std::vector<TargetResult>& results, bool strict) {
  ExitCode code = exit_ok;
  for (const TargetResult& result : results) {
    if (result.standing(strict) == Standing::fail) return exit_violation;
    if (result.standing(strict) == Standing::skipped) code = exit_could_not_run;
  }
  return code;
}

}  // namespace lockstep
