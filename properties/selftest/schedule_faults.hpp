#pragma once

#include "collectives/schedules/algorithm.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

/// A correct all-reduce in which every rank sends its input to all others, and then computes the
/// sum by itself.
Algorithm all_pairs_algorithm();

/// Describes the faulty variants of the all-pairs algorithm, which the prover must reject.
std::vector<Planted> schedule_faults();
Algorithm faulty_algorithm(std::string_view name);

}  // namespace lockstep
