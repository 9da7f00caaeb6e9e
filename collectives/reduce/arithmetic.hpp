#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "collectives/types/dtype.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define LOCKSTEP_ANYWHERE __host__ __device__ __forceinline__
#else
#define LOCKSTEP_ANYWHERE inline
#endif

// The arithmetic of one element, for the host and for GPUs. The oracle shares none of it.
namespace lockstep {

template <class To, class From>
LOCKSTEP_ANYWHERE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

struct Half {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

template <class T>
constexpr bool is_short_float = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

/// The type that a reduction accumulates in.
template <class T>
using Widened = std::conditional_t<is_short_float<T>, float, T>;

template <class T>
LOCKSTEP_ANYWHERE Widened<T> widen(T value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return same_bits<float>(std::uint32_t{value.bits} << 16);
  } else if constexpr (std::is_same_v<T, Half>) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(value.bits));
#else
    const std::uint32_t size = value.bits & 0x7fffU;
    const std::uint32_t sign = (value.bits & 0x8000U) << 16;
    if (size >= 0x7c00) return same_bits<float>(sign | 0x7f800000 | size << 13);
    // Multiplying moves the exponent's bias, and makes subnormals normal.
    return same_bits<float>(sign | size << 13) * 0x1p112F;
#endif
  } else {
    return value;
  }
}

/// To nearest, with ties to even.
template <class T>
LOCKSTEP_ANYWHERE T narrow(Widened<T> value) {
  if constexpr (is_short_float<T>) {
#ifdef __CUDA_ARCH__
    return {std::is_same_v<T, Half> ? __half_as_ushort(__float2half_rn(value))
                                    : __bfloat16_as_ushort(__float2bfloat16_rn(value))};
#else
    const auto bits = same_bits<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7fffffff;
    const auto rounded = [](std::uint32_t whole, int dropped) {
      return (whole + (1U << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped;
    };
    // Added to a half, a value is rounded to the last place of an f16 subnormal.
    const std::uint32_t result =
        size > 0x7f800000             ? 0x7fff
        : std::is_same_v<T, BFloat16> ? rounded(size, 16)
        : size >= 0x47800000          ? 0x7c00
        : size >= 0x38800000          ? rounded(size - 0x38000000, 13)
                             : same_bits<std::uint32_t>(same_bits<float>(size) + 0.5F) - 0x3f000000;
    return {static_cast<std::uint16_t>((bits >> 16 & 0x8000) | result)};
#endif
  } else {
    return value;
  }
}

/// Integers wrap, a NaN wins a min or max, and the order of the operands never matters. `avg` sums.
template <Op op, class W>
LOCKSTEP_ANYWHERE W combine(W a, W b) {
  if constexpr (op == Op::min || op == Op::max) {
    if constexpr (std::is_floating_point_v<W>) {
      using Bits = std::conditional_t<sizeof(W) == 8, std::int64_t, std::int32_t>;
      if (a != a) return a;  // NOLINT(misc-redundant-expression): true of a NaN
      if (b != b) return b;  // NOLINT(misc-redundant-expression)
      if (a == b) return (same_bits<Bits>(a) < 0) == (op == Op::max) ? b : a;
    }
    return (a < b) == (op == Op::max) ? b : a;
  } else {
    using Unsigned = std::conditional_t<sizeof(W) == 8, std::uint64_t, std::uint32_t>;
    using A = std::conditional_t<std::is_integral_v<W>, Unsigned, W>;
    return static_cast<W>(op == Op::prod ? A(a) * A(b) : A(a) + A(b));
  }
}

template <class W>
LOCKSTEP_ANYWHERE W combine(Op op, W a, W b) {
  return op == Op::prod  ? combine<Op::prod>(a, b)
         : op == Op::min ? combine<Op::min>(a, b)
         : op == Op::max ? combine<Op::max>(a, b)
                         : combine<Op::sum>(a, b);
}

/// Integers truncate toward zero.
template <class W>
LOCKSTEP_ANYWHERE W divided(W value, int divisor) {
  using Common = decltype(value + 0);
  return divisor == 1 ? value : static_cast<W>(Common(value) / Common(divisor));
}

/// Calls `visitor` with a value of the type.
template <class Visitor>
auto visit_type(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::i8: return visitor(std::int8_t{});
    case DType::u8: return visitor(std::uint8_t{});
    case DType::i16: return visitor(std::int16_t{});
    case DType::u16: return visitor(std::uint16_t{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::u32: return visitor(std::uint32_t{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::u64: return visitor(std::uint64_t{});
    case DType::f16: return visitor(Half{});
    case DType::bf16: return visitor(BFloat16{});
    case DType::f32: return visitor(float{});
    default: return visitor(double{});
  }
}

/// Calls `visitor` with the operator as a constant; an average is a sum.
template <class Visitor>
auto visit_op(Op op, Visitor visitor) {
  switch (op) {
    case Op::prod: return visitor(std::integral_constant<Op, Op::prod>{});
    case Op::min: return visitor(std::integral_constant<Op, Op::min>{});
    case Op::max: return visitor(std::integral_constant<Op, Op::max>{});
    default: return visitor(std::integral_constant<Op, Op::sum>{});
  }
}

}  // namespace lockstep
