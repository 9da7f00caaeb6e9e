#pragma once

#include <span>

#include "collectives/types/dtype.hpp"

namespace lockstep {

/// Combines the operands from left to right, as arithmetic.hpp does, and stores the result in each
/// copy. A copy may be an operand.
struct ReduceJob {
  std::span<std::byte* const> copies;
  std::span<const std::byte* const> operands;
  std::size_t count;
  int divisor = 1;
  bool non_temporal =
      false;  ///< The first copy will not be read soon, and should pass the caches by.
};

using ReduceFunction = void (*)(const ReduceJob&);

/// For the widest vectors that this processor has.
ReduceFunction reduce_function_for(DType dtype, Op op);

}  // namespace lockstep
