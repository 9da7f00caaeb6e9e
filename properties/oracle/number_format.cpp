#include "properties/oracle/number_format.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

namespace lockstep {

Bits FloatFormat::truncated(double number) const {
  const auto bits = std::bit_cast<Bits>(number);
  const Bits sign = bits >> 63 << (width_of(dtype) - 1);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
  if (number == 0) return sign;
  if (exponent > bias) return sign | largest_bits;
  if (exponent < min_exponent()) return sign | static_cast<Bits>(std::abs(number) / smallest());
  return sign | normal(false, exponent, bits >> (53 - precision));
}

double FloatFormat::decode(Bits bits) const {
  const Bits magnitude = bits & ~sign_bit(dtype);
  if (is_nan(bits)) return std::numeric_limits<double>::quiet_NaN();
  const auto field = static_cast<int>(magnitude >> (precision - 1));
  const Bits significand = (bits & fraction_mask()) | (field > 0 ? fraction_mask() + 1 : 0);
  const double size = magnitude > largest_bits
                          ? std::numeric_limits<double>::infinity()
                          : static_cast<double>(static_cast<std::int64_t>(significand)) *
                                power_of_two(std::max(field, 1) - bias - precision + 1);
  return magnitude == bits ? size : -size;
}

double FloatFormat::growth(std::size_t roundings) const {
  const double all = static_cast<double>(roundings) * unit_roundoff();
  return all < 1 ? all / (1 - all) : std::numeric_limits<double>::infinity();
}

std::string format_real(DType dtype, double value) {
  if (dtype == DType::f64) return fmt::format("{}", value);
  // One bit of precision is worth 0.3 decimal digits.
  const int digits = std::max(5, 2 + info_of(dtype).precision * 3 / 10);
  return fmt::format("{:.{}g}", value, digits);
}

std::string format_element(DType dtype, Bits bits) {
  if (is_float(dtype)) return format_real(dtype, FloatFormat(dtype).value(bits));
  return is_unsigned(dtype) ? std::to_string(bits) : std::to_string(signed_value(dtype, bits));
}

}  // namespace lockstep
