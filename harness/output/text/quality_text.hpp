#pragma once

#include "harness/output/text/console.hpp"
#include "harness/results/quality_file.hpp"

namespace lockstep {

/// Returns a heading, and a row for each world and type.
Table quality_table(const std::vector<QualityRow>& rows);

/// Says what the target was held to, and what was measured. Only the simplest type gets a row for
/// every world, and the others one for their largest.
std::vector<std::string> quality_lines(const Lossy& lossy, const Qualities& qualities);

}  // namespace lockstep
