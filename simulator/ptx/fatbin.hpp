#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace lockstep::sim {

/// Returns the size of the fat binary that starts at `header`, which nvcc has put in this process.
/// Throws Refusal if it is not one.
std::size_t fatbin_size(const void* header);

/// Returns the PTX in a fat binary that best suits the simulated GPU. Throws Refusal, naming the
/// mend, if it holds none, is damaged, or is beyond the limits.
std::string ptx_in(std::span<const std::byte> fatbin);

}  // namespace lockstep::sim
