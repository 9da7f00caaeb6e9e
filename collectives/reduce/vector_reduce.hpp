#pragma once

#include <span>

#include <lockstep/detail/dtype.hpp>

namespace lockstep {

/// One reduction over whole buffers. It combines `count` elements of the operands from left to
/// right, with the arithmetic of arithmetic.hpp, and stores the result in each of `copies`. A copy
/// may be the same memory as an operand.
struct ReduceJob {
  std::span<std::byte* const> copies;
  std::span<const std::byte* const> operands;
  std::size_t count;
  int divisor = 1;
  bool non_temporal =
      /// Set this if the first copy will not be read soon, so that its stores can bypass the
      /// caches.
      false;
};

using ReduceFunction = void (*)(const ReduceJob&);

/// Returns the implementation that uses the widest vectors that this processor has.
ReduceFunction reduce_function_for(DType dtype, Op op);

}  // namespace lockstep
