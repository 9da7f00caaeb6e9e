#pragma once

#include "properties/scripts/verdict.hpp"

namespace lockstep::script {

/// Compares the ranks' weights before each of the first `steps` steps and after the last of them,
/// and names the mistake that first parted them.
Check judge_replicas(const Ranks& ranks, std::size_t steps);

}  // namespace lockstep::script
