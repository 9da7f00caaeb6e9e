#pragma once

#include "harness/compare/comparison.hpp"
#include "harness/results/results_file.hpp"

namespace lockstep {

/// Returns paragraphs to print one at a time, so that the console can colour the first word of
/// each. With `all`, the tables include the sizes that did not change.
std::vector<std::string> format_comparison(const Comparison& comparison, bool strict, bool all);
/// Formats the comparison as a comment for a pull request.
std::string format_markdown(const Comparison& comparison, bool strict);
void add_to(Json& document, const Comparison& comparison, bool strict);

}  // namespace lockstep
