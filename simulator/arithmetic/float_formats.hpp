#pragma once

#include <bit>
#include <cstdint>

#include "simulator/arithmetic/words.hpp"

// The floating-point formats. A double holds every value of each of them exactly, so the general
// path decodes to a double, computes, and rounds once into the result's format.
namespace lockstep::sim::alu {

constexpr Type e4m3{Type::floating, 8, 4};
constexpr Type e5m2{Type::floating, 8, 5};
constexpr Type f16{Type::floating, 16, 5};
constexpr Type bf16{Type::floating, 16, 8};
constexpr Type tf32{Type::floating, 19, 8};  ///< A register holds it in the upper bits of an f32.
constexpr Type f32{Type::floating, 32, 8};
constexpr Type f64{Type::floating, 64, 11};

constexpr int fraction_bits(Type type) { return type.bits - 1 - type.exponent_bits; }
constexpr int exponent_bias(Type type) { return (1 << (type.exponent_bits - 1)) - 1; }
constexpr Word smallest_normal(Type type) { return Word{1} << fraction_bits(type); }
constexpr Word magnitude(Type type, Word word) { return word & (sign_bit(type) - 1); }
constexpr Word canonical_nan(Type type) { return sign_bit(type) - 1; }
constexpr Word float_one(Type type) {
  return static_cast<Word>(exponent_bias(type)) << fraction_bits(type);
}

/// e4m3 has no infinity, and uses its highest exponent for numbers too.
constexpr Word largest_finite(Type type) {
  return type.element() == e4m3 ? 0x7e : sign_bit(type) - smallest_normal(type) - 1;
}

constexpr bool is_nan(Type type, Word word) {
  return magnitude(type, word) > largest_finite(type) + (type.element() == e4m3 ? 0 : 1);
}

constexpr Word flush_subnormal(Type type, Word word) {
  return magnitude(type, word) < smallest_normal(type) ? word & sign_bit(type) : word;
}

/// Returns the exact value of `word`. A NaN keeps its sign and its payload.
double to_double(Type type, Word word);

/// Rounds `value` into `type`. A NaN becomes the canonical one, except in an f64.
Word from_double(Type type, double value, Rounding rounding);

/// Rounds `significand` times two to the power of `exponent` into `type`.
Word round_to_format(Type type, bool negative, Word significand, int exponent, Rounding rounding);

/// Returns the sum if a double can hold it, and else the neighbouring double whose last bit is set.
/// That bit stands for all that was lost, so a narrower format rounds it as it would the true sum.
double sum_rounded_to_odd(double a, double b, Rounding rounding);

/// Applies the .sat and .relu of `form` to a result of its type.
Word clamp_float(const Form& form, Word word);

// The rest serves the common instructions. It rounds to nearest and has no branches.

inline float as_float(Word word) { return std::bit_cast<float>(low32(word)); }

constexpr std::uint32_t f32_infinity = 0x7f800000;

/// Compares two numbers below 2^31 as signed ones, which every vector unit can do.
constexpr bool is_below(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::int32_t>(a) < static_cast<std::int32_t>(b);
}

constexpr std::uint32_t flush_f32(std::uint32_t bits) {
  return blend((bits & f32_infinity) == 0, bits & 0x80000000, bits);
}

inline std::uint32_t canonical_f32(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return blend(is_below(f32_infinity, bits & 0x7fffffff), 0x7fffffffU, bits);
}

inline float widen_bf16(std::uint32_t half) { return std::bit_cast<float>(half << 16); }

inline std::uint32_t narrow_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return blend(is_below(f32_infinity, bits & 0x7fffffff), 0x7fffU, rounded);
}

/// The difference between the biases of f32 and f16, at the place of an f32's exponent.
constexpr std::uint32_t f16_rebias = (127 - 15) << 23;

inline float widen_f16(std::uint32_t half) {
  const std::uint32_t size = half & 0x7fff;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(size)) * 0x1p-24F;
  std::uint32_t bits = (size << 13) + f16_rebias;
  bits = blend(is_below(size, 0x400), std::bit_cast<std::uint32_t>(subnormal), bits);
  bits = blend(is_below(size, 0x7c00), bits, bits | f32_infinity);
  return std::bit_cast<float>(bits | (half & 0x8000) << 16);
}

inline std::uint32_t narrow_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7fffffff;
  // Floats just above a half are as far apart as f16's subnormals, so this sum does the rounding.
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) -
                                  std::bit_cast<std::uint32_t>(0.5F);
  std::uint32_t half = (size - f16_rebias + 0xfff + (size >> 13 & 1)) >> 13;
  half = blend(is_below(half, 0x7c00), half, 0x7c00U);
  half = blend(is_below(size, std::bit_cast<std::uint32_t>(0x1p-14F)), subnormal, half);
  return blend(is_below(f32_infinity, size), 0x7fffU, half | (bits >> 16 & 0x8000));
}

}  // namespace lockstep::sim::alu
