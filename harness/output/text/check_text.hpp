#pragma once

#include "harness/results/results.hpp"

// A check's results, as people read them.
namespace lockstep {

/// In the manner of a compiler's error. The values of --env may be secrets, so only the console
/// gets the replay command `with_values`.
std::string format_finding(const TargetResult& result, const Finding& finding,
                           bool with_values = false);
/// The verdict in one line, then what was covered and skipped.
std::string format_summary(const TargetResult& result, bool strict);
/// Targets against properties, with counts of cases and skips.
std::string format_properties(const std::vector<TargetResult>& results);

/// Fit to paste into a shell.
std::string shell_word(const std::string& word);

}  // namespace lockstep
