#pragma once

#include "simulator/runtime/call.hpp"

// Kernels and variables. A library is read only when one of them is first needed, so a library that
// the simulator cannot run does no harm until then.
namespace lockstep::sim {

[[noreturn]] void refuse_managed_variables();

Symbol& kernel_symbol(const Call& call, const void* function);
KernelOnGpu& kernel_on(Call& call, int gpu, const void* function);
/// Returns the current GPU's copy of a variable.
Region variable_of(Call& call, const void* symbol);

}  // namespace lockstep::sim
