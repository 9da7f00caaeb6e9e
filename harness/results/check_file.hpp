#pragma once

#include "harness/results/results_file.hpp"

namespace lockstep {

/// Returns one item of `targets` in a `check` or `prove` document. Its `findings` are in the order
/// of the report's.
Json target_to_json(const TargetResult& result, bool strict);

}  // namespace lockstep
