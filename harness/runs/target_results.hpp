#pragma once

#include <functional>
#include <optional>

#include "harness/output/text/console.hpp"
#include "harness/results/results.hpp"

namespace lockstep {

/// For a command that chose its own targets. What was named need then be judged on only one of
/// them.
void share_judging(std::vector<TargetResult>& results);

/// Runs `work`, and makes a shortfall of an interrupt or of trouble with the machine. `signal` is
/// set by an interrupt.
void attempt(std::string& incomplete_reason, std::optional<int>& signal,
             const std::function<void()>& work);

void print_result(Console& console, const TargetResult& result, bool strict);
/// "3 targets: 2 passed, 1 failed, 0 could not run; 120 cases in 1.5 s"
std::string format_total(const std::vector<TargetResult>& results, bool strict, double seconds);

}  // namespace lockstep
