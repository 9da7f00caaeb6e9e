#pragma once

#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim::alu {

/// The floating-point operations that take every way of rounding.
enum class Basic : std::uint8_t { add, subtract, multiply, fused, divide, reciprocal, root };

/// Returns a vectorisable loop for a common form, or else null. It gives the same bits as the
/// general loop.
Loop find_fast_float_loop(Basic operation, const Form& form);

}  // namespace lockstep::sim::alu
