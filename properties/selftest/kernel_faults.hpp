#pragma once

#include "collectives/kernels/kernel.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

std::vector<Planted> kernel_faults();
/// An empty name gives the sound kernel that they are all made from.
Kernel faulty_kernel(std::string_view name);

}  // namespace lockstep
