#include "harness/results/results.hpp"

namespace lockstep {

const Spellings& spellings(Status) {
  static const Spellings known{"verdict", {"pass", "fail", "skipped"}};
  return known;
}

std::string describe_gpus(const Gpus& gpus, int largest_world) {
  if (gpus.count == 0) return "";
  if (gpus.simulated) return "on simulated GPUs";
  std::string text = "on " + std::to_string(gpus.count) + " x " + gpus.name;
  if (largest_world <= gpus.count) return text;
  return text + "; from " + std::to_string(gpus.count + 1) +
         " ranks on they share a GPU, which is evidence of correctness only";
}

bool fails(const Finding& finding, bool strict) {
  return !finding.accepted && (strict || finding.has_violation());
}

Status TargetResult::status(bool strict) const {
  const auto failing = [&](const Finding& finding) { return fails(finding, strict); };
  if (std::any_of(report.findings.begin(), report.findings.end(), failing) ||
      (strict && !stale_known_findings.empty())) {
    return Status::fail;
  }
  const bool judged_enough = unjudged.empty() || (skips_allowed && report.nontrivial_cases > 0);
  return incomplete_reason.empty() && judged_enough ? Status::pass : Status::skipped;
}

Qualities TargetResult::quality() const {
  return std::ranges::any_of(report.findings, &Finding::has_violation) ? Qualities()
                                                                       : report.quality;
}

std::string TargetResult::describe_gaps() const {
  if (!incomplete_reason.empty() || unjudged.empty()) return incomplete_reason;
  return "not judged in any case that moves data: " + joined(unjudged) +
         (skips_allowed ? "" : " (--allow-skips accepts that)");
}

ExitCode exit_code(const std::vector<TargetResult>& results, bool strict) {
  ExitCode code = exit_ok;
  for (const TargetResult& result : results) {
    if (result.status(strict) == Status::fail) return exit_violation;
    if (!result.incomplete_reason.empty() || (!result.unjudged.empty() && !result.skips_allowed))
      code = exit_could_not_run;
  }
  return code;
}

}  // namespace lockstep
