#pragma once

#include "harness/results/results_file.hpp"

// Text that states exactly what the prover proved.
namespace lockstep {

/// Returns text such as "all_reduce  3 ranks  4 elements  in place".
std::string describe(const Shape& shape, bool in_chunks);

/// Lists the obligations by outcome, then the worlds, collectives and counts that were covered.
std::vector<std::string> proof_lines(const ProofReport& proof);
/// Explains what each obligation means. `with_files` says that MSCCL files were among the targets.
std::string proof_legend(bool with_files);

}  // namespace lockstep
