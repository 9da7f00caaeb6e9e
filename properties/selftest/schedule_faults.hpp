#pragma once

#include "collectives/schedules/algorithm.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

/// A sound all-reduce in which every rank sends its input to all others, and sums them by itself.
Algorithm all_pairs_algorithm();

/// Variants of it that the prover must refuse.
std::vector<Planted> schedule_faults();
Algorithm faulty_algorithm(std::string_view name);

}  // namespace lockstep
