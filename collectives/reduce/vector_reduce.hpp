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
  /// This many of the first copies will not be read soon, so their stores bypass the caches. They
  /// must all lie at the same offset within a cache line.
  std::size_t streamed_copies = 0;
};

using ReduceFunction = void (*)(const ReduceJob&);
/// The commonest job, with no set-up: one copy, two operands and no divisor.
using PairFunction = void (*)(std::byte* to, const std::byte* left, const std::byte* right,
                              std::size_t count);

// These return the implementation that uses the widest vectors that this processor has.
ReduceFunction reduce_function_for(DType dtype, Op op);
PairFunction pair_function_for(DType dtype, Op op);

}  // namespace lockstep
