// This header is installed only so that nvcc can compile a user's kernel. It is not an interface,
// and any release may change it.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

#include <lockstep/detail/dtype.hpp>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define LOCKSTEP_ANYWHERE __host__ __device__ __forceinline__
#else
#define LOCKSTEP_ANYWHERE inline
#endif

// The arithmetic of single elements, on the host and on GPUs. The oracle uses none of this code, so
// that a mistake here cannot hide itself.
namespace lockstep {

template <class To, class From>
LOCKSTEP_ANYWHERE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// A floating-point type that is narrower than float. Arithmetic on it is done in float.
template <DType dtype>
struct ShortFloat {
  static constexpr int width = info_of(dtype).bits;
  static constexpr int precision = info_of(dtype).precision;
  static constexpr int bias = info_of(dtype).bias();
  static constexpr bool saturates = info_of(dtype).saturates;
  static constexpr std::uint32_t sign_mask = 1U << (width - 1);
  /// The bits of the largest finite value. An infinity, if the type has one, comes right after it.
  static constexpr std::uint32_t largest =
      sign_mask - 1 - (info_of(dtype).has_infinities ? 1U << (precision - 1) : 1);
  static_assert(width <= 16 && bias <= 127, "float must hold every value of a short float");
  static_assert(saturates || info_of(dtype).has_infinities, "an overflow needs a result");

  using Storage = std::conditional_t<width == 8, std::uint8_t, std::uint16_t>;
  Storage bits;
};

using Half = ShortFloat<DType::f16>;
using BFloat16 = ShortFloat<DType::bf16>;
using Float8E4M3 = ShortFloat<DType::f8e4m3>;
using Float8E5M2 = ShortFloat<DType::f8e5m2>;

template <class T>
inline constexpr bool is_short_float = false;
template <DType dtype>
inline constexpr bool is_short_float<ShortFloat<dtype>> = true;

/// The type that a reduction accumulates in.
template <class T>
using Widened = std::conditional_t<is_short_float<T>, float, T>;

/// The bits of the float 2^exponent.
LOCKSTEP_ANYWHERE constexpr std::uint32_t float_power_bits(int exponent) {
  return static_cast<std::uint32_t>(exponent + 127) << 23;
}

template <class T>
LOCKSTEP_ANYWHERE float short_float_to_float(T value) {
  constexpr int extra_bits = 24 - T::precision;
  const std::uint32_t bits = value.bits;
  if constexpr (T::bias == 127) {
    return same_bits<float>(bits << extra_bits);
  } else {
    const std::uint32_t magnitude = bits & (T::sign_mask - 1);
    const std::uint32_t moved = (bits & T::sign_mask) << (32 - T::width) | magnitude << extra_bits;
    if (magnitude > T::largest) return same_bits<float>(moved | 0x7f800000);
    // The multiplication corrects the exponent's bias, and turns subnormals into normal numbers.
    return same_bits<float>(moved) * same_bits<float>(float_power_bits(127 - T::bias));
  }
}

/// Shifts `bits` to the right, and rounds to nearest with ties to even.
LOCKSTEP_ANYWHERE std::uint32_t shift_and_round(std::uint32_t bits, int dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

template <class T>
LOCKSTEP_ANYWHERE T float_to_short_float(float value) {
  constexpr int extra_bits = 24 - T::precision;
  const auto bits = same_bits<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  std::uint32_t result = 0;
  if (magnitude > 0x7f800000) {
    result = T::sign_mask - 1;  // A NaN stays a NaN.
  } else if constexpr (T::bias == 127) {
    result = shift_and_round(magnitude, extra_bits);
  } else if (magnitude >= float_power_bits(1 - T::bias)) {
    // As in NCCL, a type that saturates turns even an infinity into its largest value.
    constexpr std::uint32_t overflow = T::saturates ? T::largest : T::largest + 1;
    result = shift_and_round(magnitude - float_power_bits(-T::bias), extra_bits);
    result = result < overflow ? result : overflow;
  } else {
    // The result is subnormal. The last place of `offset` is T's smallest subnormal, so adding the
    // two makes the processor do the rounding.
    constexpr std::uint32_t offset = float_power_bits(1 - T::bias + extra_bits);
    const float sum = same_bits<float>(magnitude) + same_bits<float>(offset);
    result = same_bits<std::uint32_t>(sum) - offset;
  }
  return {static_cast<typename T::Storage>((bits >> (32 - T::width) & T::sign_mask) | result)};
}

template <class T>
LOCKSTEP_ANYWHERE Widened<T> widen(T value) {
  if constexpr (!is_short_float<T>) {
    return value;
#ifdef __CUDA_ARCH__
  } else if constexpr (std::is_same_v<T, Half>) {
    return __half2float(__ushort_as_half(value.bits));
#endif
  } else {
    return short_float_to_float(value);
  }
}

/// Rounds to nearest, with ties to even.
template <class T>
LOCKSTEP_ANYWHERE T narrow(Widened<T> value) {
  if constexpr (!is_short_float<T>) {
    return value;
#ifdef __CUDA_ARCH__
  } else if constexpr (std::is_same_v<T, Half>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
#endif
  } else {
    return float_to_short_float<T>(value);
  }
}

/// Applies the operator. Integers wrap round, the min or max of a NaN is a NaN, and the order of
/// the operands never matters. `avg` only adds; the caller divides afterwards.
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

/// Divides for an average. Integers are truncated toward zero.
template <class W>
LOCKSTEP_ANYWHERE W divided(W value, int divisor) {
  using Common = decltype(value + 0);
  return divisor == 1 ? value : static_cast<W>(Common(value) / Common(divisor));
}

/// Returns a zero of T, once the compiler has checked that T is what the row of `dtype` describes.
template <DType dtype, class T>
constexpr T checked_zero() {
  static_assert(sizeof(T) == size_of(dtype) && std::is_integral_v<T> != is_float(dtype) &&
                std::is_unsigned_v<T> == is_unsigned(dtype));
  static_assert(!is_short_float<T> || std::is_same_v<T, ShortFloat<dtype>>);
  static_assert(!std::is_floating_point_v<T> ||
                std::numeric_limits<T>::digits == info_of(dtype).precision);
  static_assert(is_short_float<T> || !info_of(dtype).saturates, "only `narrow` saturates");
  return T{};
}

/// Calls `visitor` with a zero of the C++ type that holds elements of `dtype`.
template <class Visitor>
auto visit_type(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::i8: return visitor(checked_zero<DType::i8, std::int8_t>());
    case DType::u8: return visitor(checked_zero<DType::u8, std::uint8_t>());
    case DType::i16: return visitor(checked_zero<DType::i16, std::int16_t>());
    case DType::u16: return visitor(checked_zero<DType::u16, std::uint16_t>());
    case DType::i32: return visitor(checked_zero<DType::i32, std::int32_t>());
    case DType::u32: return visitor(checked_zero<DType::u32, std::uint32_t>());
    case DType::i64: return visitor(checked_zero<DType::i64, std::int64_t>());
    case DType::u64: return visitor(checked_zero<DType::u64, std::uint64_t>());
    case DType::f16: return visitor(checked_zero<DType::f16, Half>());
    case DType::bf16: return visitor(checked_zero<DType::bf16, BFloat16>());
    case DType::f32: return visitor(checked_zero<DType::f32, float>());
    case DType::f64: return visitor(checked_zero<DType::f64, double>());
    case DType::f8e4m3: return visitor(checked_zero<DType::f8e4m3, Float8E4M3>());
    case DType::f8e5m2: return visitor(checked_zero<DType::f8e5m2, Float8E5M2>());
  }
  std::abort();
}

/// Calls `visitor` with the operator as a compile-time constant. An average is passed as a sum.
template <class Visitor>
auto visit_op(Op op, Visitor visitor) {
  switch (op) {
    case Op::sum:
    case Op::avg: return visitor(std::integral_constant<Op, Op::sum>{});
    case Op::prod: return visitor(std::integral_constant<Op, Op::prod>{});
    case Op::min: return visitor(std::integral_constant<Op, Op::min>{});
    case Op::max: return visitor(std::integral_constant<Op, Op::max>{});
    default: std::abort();
  }
}

}  // namespace lockstep
