#pragma once

#include "collectives/kernels/kernel.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

std::vector<Planted> kernel_faults();
/// Returns the kernel with the named fault. An empty name gives the correct kernel from which the
/// faulty ones are derived.
Kernel faulty_kernel(std::string_view name);

}  // namespace lockstep
