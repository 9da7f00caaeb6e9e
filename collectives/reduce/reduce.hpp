#pragma once

#include "collectives/types/element.hpp"

// Operations on whole buffers in host memory, with the arithmetic of arithmetic.hpp.
namespace lockstep {

/// Computes to = left op right. `to` may be either operand. `avg` only adds, so call `divide`
/// afterwards.
void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right);

/// Divides each element in place. Integers are truncated toward zero.
void divide(DType dtype, Bytes values, int divisor);

/// Converts from one floating-point type to another, rounding to nearest.
void convert(DType to_dtype, Bytes to, DType from_dtype, ConstBytes from);

}  // namespace lockstep
