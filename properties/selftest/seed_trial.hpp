#pragma once

#include "properties/check_report.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

constexpr std::size_t seeds_for_a_sound_kernel = 20;

/// Runs a few cases under each of that many seeds, on a target that is on simulated GPUs. A whole
/// check for every seed would take hours. Any symptom becomes a finding, even a harmless race, and
/// ends the trial.
void try_many_seeds(Runner& runner, std::uint64_t first_seed, CheckReport& report);

}  // namespace lockstep
