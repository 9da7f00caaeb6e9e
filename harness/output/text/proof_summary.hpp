#pragma once

#include "harness/results/results_file.hpp"

// States exactly what was proved, for people and for the results file.
namespace lockstep {

/// "all_reduce  3 ranks  4 elements  in place"
std::string describe(const Shape& shape, bool in_chunks);

std::vector<std::string> proof_lines(const ProofReport& proof);
/// What each obligation means.
std::string proof_legend(bool with_files);
Json to_json(const ProofReport& proof);

}  // namespace lockstep
