#pragma once

#include "collectives/types/element.hpp"

// Whole buffers on the host, with the arithmetic of arithmetic.hpp.
namespace lockstep {

/// to = left op right; `to` may be either operand. `avg` sums: `divide` completes it.
void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right);

/// Integers truncate toward zero.
void divide(DType dtype, Bytes values, int divisor);

/// Between floating-point types, rounding to nearest.
void convert(DType to_dtype, Bytes to, DType from_dtype, ConstBytes from);

}  // namespace lockstep
