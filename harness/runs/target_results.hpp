#pragma once

#include <functional>
#include <optional>

#include "harness/output/text/console.hpp"
#include "harness/results/results.hpp"

namespace lockstep {

/// Lets the last result pass although it did not judge something that the user named, provided that
/// another target judged it. This is for commands that chose their own targets.
void excuse_if_judged_elsewhere(std::vector<TargetResult>& results);

/// Runs `work`. An interrupt or an EnvironmentError is recorded in `incomplete_reason` instead of
/// being thrown, and an interrupt also sets `signal`.
void run_or_record_failure(std::string& incomplete_reason, std::optional<int>& signal,
                           const std::function<void()>& work);

void print_result(Console& console, const TargetResult& result, bool strict);
/// Returns a line such as "3 targets: 2 passed, 1 failed, 0 could not run; 120 cases in 1.5 s".
std::string format_total(const std::vector<TargetResult>& results, bool strict, double seconds);

}  // namespace lockstep
