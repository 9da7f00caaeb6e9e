#pragma once

#include <bit>
#include <cstring>
#include <string>

#include "collectives/types/element.hpp"

// The oracle's own decoding of the element types. It reads their rows in dtype.hpp, but shares no
// arithmetic with the reductions under test. An element is held as its bit pattern, in the low bits
// of a `Bits`.
namespace lockstep {

using Bits = std::uint64_t;

constexpr int width_of(DType dtype) { return info_of(dtype).bits; }
constexpr Bits mask_of(DType dtype) { return ~Bits{0} >> (64 - width_of(dtype)); }
constexpr Bits sign_bit(DType dtype) { return Bits{1} << (width_of(dtype) - 1); }

/// `dtype` must be an integer type.
constexpr Bits largest_integer(DType dtype) {
  return is_unsigned(dtype) ? mask_of(dtype) : mask_of(dtype) >> 1;
}

constexpr std::int64_t signed_value(DType dtype, Bits bits) {
  return static_cast<std::int64_t>(bits << (64 - width_of(dtype))) >> (64 - width_of(dtype));
}

/// Returns 2^exponent, which must be a normal double.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<Bits>(exponent + 1023) << 52);
}

/// The limits and the encoding of a floating-point type.
struct FloatFormat {
  constexpr explicit FloatFormat(DType type)
      : dtype(type),
        precision(info_of(type).precision),
        bias(is_float(type) ? info_of(type).bias() : 0),
        largest_bits(info_of(type).has_infinities ? exponent_mask() - 1 : sign_bit(type) - 2) {}

  constexpr int min_exponent() const { return 1 - bias; }
  constexpr double unit_roundoff() const { return power_of_two(-precision); }
  constexpr double smallest_normal() const { return power_of_two(min_exponent()); }
  constexpr double smallest() const { return smallest_normal() * 2 * unit_roundoff(); }
  double largest() const { return value(largest_bits); }
  constexpr Bits fraction_mask() const { return (Bits{1} << (precision - 1)) - 1; }
  /// This is also the infinity, in a type that has one.
  constexpr Bits exponent_mask() const { return (sign_bit(dtype) - 1) & ~fraction_mask(); }
  constexpr Bits quiet_nan() const { return (largest_bits + 1) | Bits{1} << (precision - 2); }
  constexpr bool is_nan(Bits bits) const {
    const Bits magnitude = bits & ~sign_bit(dtype);
    return magnitude > largest_bits && magnitude != exponent_mask();
  }

  /// Encodes the normal number ±1.fraction x 2^exponent.
  constexpr Bits normal(bool negative, int exponent, Bits fraction) const {
    return (negative ? sign_bit(dtype) : 0) |
           static_cast<Bits>(exponent + bias) << (precision - 1) | (fraction & fraction_mask());
  }

  /// Encodes ±magnitude x 2^exponent, which must be zero or exactly a normal number.
  constexpr Bits scaled(bool negative, Bits magnitude, int exponent) const {
    if (magnitude == 0) return 0;
    const int top = 63 - std::countl_zero(magnitude);
    return normal(negative, exponent + top, magnitude << (63 - top) >> (64 - precision));
  }

  /// Encodes a finite number, rounding toward zero. The type must have infinities.
  Bits truncated(double number) const;

  double value(Bits bits) const {
    if (dtype == DType::f64) return std::bit_cast<double>(bits);
    return dtype == DType::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                               : decode(bits);
  }
  std::vector<double> values(std::span<const Bits> all) const {
    std::vector<double> numbers(all.size());
    std::ranges::transform(all, numbers.begin(), [&](Bits bits) { return value(bits); });
    return numbers;
  }
  /// Computes the value from the sign, the exponent and the fraction, for types that C++ lacks.
  double decode(Bits bits) const;

  /// Returns the bound on the relative error of n roundings, n u / (1 - n u), where u is the unit
  /// roundoff. It is infinite once n u reaches 1.
  double growth(std::size_t roundings) const;

  DType dtype;
  int precision;  ///< The bits of the significand, including the hidden one.
  int bias;
  Bits largest_bits;  ///< The encoding of the largest finite value.
};

inline Bits load(const std::byte* element, std::size_t size) {
  Bits bits = 0;
  // Each case has a constant size, so that the copy compiles to one instruction.
  switch (size) {
    case 1: std::memcpy(&bits, element, 1); break;
    case 2: std::memcpy(&bits, element, 2); break;
    case 4: std::memcpy(&bits, element, 4); break;
    default: std::memcpy(&bits, element, 8);
  }
  return bits;
}

inline void store(std::byte* element, std::size_t size, Bits bits) {
  switch (size) {
    case 1: std::memcpy(element, &bits, 1); break;
    case 2: std::memcpy(element, &bits, 2); break;
    case 4: std::memcpy(element, &bits, 4); break;
    default: std::memcpy(element, &bits, 8);
  }
}

/// These print enough digits to tell a value from its neighbours in the type.
std::string format_element(DType dtype, Bits bits);
std::string format_real(DType dtype, double value);

}  // namespace lockstep
