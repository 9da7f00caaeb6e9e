#pragma once

#include "properties/selftest/planted.hpp"

namespace lockstep {

/// Describes the faulty MPI functions in targets/.
std::vector<Planted> mpi_faults();

/// Names the correct ones. Each is written in a style that could draw a false alarm from a careless
/// checker.
const std::vector<std::string>& sound_mpi_functions();

}  // namespace lockstep
