#include "harness/runs/target_results.hpp"

#include <fmt/core.h>

#include "harness/output/text/check_text.hpp"
#include "harness/supervisor/interrupt.hpp"

namespace lockstep {

void excuse_if_judged_elsewhere(std::vector<TargetResult>& results) {
  TargetResult& last = results.back();
  const auto judged_elsewhere = [&](const std::string& named) {
    return std::any_of(results.begin(), results.end(), [&](const TargetResult& other) {
      return other.report.nontrivial_cases > 0 && !contains(other.unjudged, named);
    });
  };
  if (std::all_of(last.unjudged.begin(), last.unjudged.end(), judged_elsewhere))
    last.skips_allowed = true;
}

void run_or_record_failure(std::string& incomplete_reason, std::optional<int>& signal,
                           const std::function<void()>& work) {
  try {
    throw_if_interrupted();
    work();
  } catch (const Interrupted& interrupted) {
    signal = interrupted.signal;
    incomplete_reason = "interrupted";
  } catch (const EnvironmentError& error) {
    incomplete_reason = std::string("could not run: ") + error.what();
  }
}

void print_result(Console& console, const TargetResult& result, bool strict) {
  for (const Finding& finding : result.report.findings)
    console.print(format_finding(result, finding, true) + "\n");
  console.print(format_summary(result, strict) + "\n");
}

std::string format_total(const std::vector<TargetResult>& results, bool strict, double seconds) {
  std::map<Status, std::size_t> statuses;
  std::size_t cases = 0;
  for (const TargetResult& result : results) {
    ++statuses[result.status(strict)];
    cases += result.report.cases;
  }
  return fmt::format("{}: {} passed, {} failed, {} could not run; {} in {:.1f} s",
                     counted(results.size(), "target"), statuses[Status::pass],
                     statuses[Status::fail], statuses[Status::skipped], counted(cases, "case"),
                     seconds);
}

}  // namespace lockstep
