#pragma once

#include "harness/results/results_file.hpp"
#include "harness/results/shell_word.hpp"

// The results of a check, formatted for people to read.
namespace lockstep {

/// Formats a finding in the manner of a compiler's error. `with_values` puts the values of --env in
/// the replay command. They may be secrets, so only the console should get them.
std::string format_finding(const TargetResult& result, const Finding& finding,
                           bool with_values = false);
/// Formats the verdict on one line, followed by what was covered and what was skipped.
std::string format_summary(const TargetResult& result, bool strict);
/// Formats a table with a row for each property and a column for each target. Its cells count the
/// cases that passed, failed and were skipped.
std::string format_properties(const std::vector<TargetResult>& results);

/// Returns `target_to_json` with a `text` added to each finding. The HTML report shows that text,
/// so that a finding reads the same there as on the console.
Json to_json(const TargetResult& result, bool strict);

/// Formats a finding that has just been confirmed, while the check goes on.
std::string format_first_sight(const TargetResult& result, const Finding& finding, double seconds);

}  // namespace lockstep
