#pragma once

#include "properties/selftest/planted.hpp"

namespace lockstep {

/// Describes the faulty targets of the plug-in in cuda/. Each is a sound kernel with one mistake.
std::vector<Planted> cuda_faults();

/// Names the correct targets of that plug-in. Each is written in an idiom that shipped kernels use,
/// and that could draw a false alarm from a careless checker.
const std::vector<std::string>& sound_cuda_kernels();

}  // namespace lockstep
