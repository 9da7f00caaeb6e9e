#include "properties/oracle/number_format.hpp"

#include <limits>

#include <fmt/core.h>

namespace lockstep {

double FloatFormat::decode(Bits bits) const {
  const Bits magnitude = bits & ~sign_bit(dtype);
  if (magnitude > infinity()) return std::numeric_limits<double>::quiet_NaN();
  const auto field = static_cast<int>(magnitude >> (precision - 1));
  const Bits significand = (bits & fraction_mask()) | (field > 0 ? fraction_mask() + 1 : 0);
  const double size = magnitude == infinity()
                          ? std::numeric_limits<double>::infinity()
                          : static_cast<double>(static_cast<std::int64_t>(significand)) *
                                power_of_two(std::max(field, 1) - max_exponent - precision + 1);
  return magnitude == bits ? size : -size;
}

double FloatFormat::growth(std::size_t roundings) const {
  const double all = static_cast<double>(roundings) * unit_roundoff();
  return all < 1 ? all / (1 - all) : std::numeric_limits<double>::infinity();
}

std::string format_real(DType dtype, double value) {
  if (dtype == DType::f64) return fmt::format("{}", value);
  return fmt::format("{:.{}g}", value, dtype == DType::f32 ? 9 : 5);
}

std::string format_element(DType dtype, Bits bits) {
  if (is_float(dtype)) return format_real(dtype, FloatFormat(dtype).value(bits));
  return is_unsigned(dtype) ? std::to_string(bits) : std::to_string(signed_value(dtype, bits));
}

}  // namespace lockstep
