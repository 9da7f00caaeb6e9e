#pragma once

#include "collectives/element.hpp"

// The arithmetic of the built-in collectives. The oracle shares none of it.
namespace lockstep {

/// to = left op right, element by element; `to` may be either operand. Integers wrap, a NaN wins a
/// min or max, and the order of the operands never matters. `avg` sums: `divide` completes it.
void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right);

/// Integers truncate toward zero.
void divide(DType dtype, Bytes values, int divisor);

/// Between floating-point types, rounding to nearest.
void convert(DType to_dtype, Bytes to, DType from_dtype, ConstBytes from);

}  // namespace lockstep
