#pragma once

#include "harness/compare/comparison.hpp"
#include "harness/results/results_file.hpp"

namespace lockstep {

/// Each item is printed by itself. `all` shows the sizes that did not change too.
std::vector<std::string> format_comparison(const Comparison& comparison, bool strict, bool all);
/// For a pull request.
std::string format_markdown(const Comparison& comparison, bool strict);
void add_to(Json& document, const Comparison& comparison, bool strict);

}  // namespace lockstep
