#include "simulator/arithmetic/float_formats.hpp"

#include <cmath>

namespace lockstep::sim::alu {
namespace {

constexpr Word f64_infinity = largest_finite(f64) + 1;
constexpr Word f64_quiet_bit = smallest_normal(f64) >> 1;

/// Says whether a magnitude grows when it is rounded. `dropped` holds the bits that do not fit,
/// with the first of them at the top.
bool rounds_away(Rounding rounding, bool negative, bool odd, Word dropped) {
  constexpr Word half = Word{1} << 63;
  switch (rounding) {
    case Rounding::nearest_even: return dropped > half || (dropped == half && odd);
    case Rounding::nearest_away: return dropped >= half;
    case Rounding::down: return dropped != 0 && negative;
    case Rounding::up: return dropped != 0 && !negative;
    case Rounding::toward_zero: break;
  }
  return false;
}

/// A finite magnitude, as an integer times a power of two.
struct Scaled {
  Word significand;
  int exponent;
};

Scaled unpack_finite(Type type, Word word) {
  const auto biased = static_cast<int>(magnitude(type, word) >> fraction_bits(type));
  const Word fraction = word & (smallest_normal(type) - 1);
  return {biased == 0 ? fraction : fraction | smallest_normal(type),
          std::max(biased, 1) - exponent_bias(type) - fraction_bits(type)};
}

}  // namespace

double to_double(Type type, Word word) {
  if (type.bits == 64) return std::bit_cast<double>(word);
  const Word sign = word >> (type.bits - 1) << 63;
  if (magnitude(type, word) > largest_finite(type)) {
    const Word payload = (word & (smallest_normal(type) - 1)) << (52 - fraction_bits(type));
    return std::bit_cast<double>(sign | f64_infinity | payload |
                                 (payload != 0 ? f64_quiet_bit : 0));
  }
  const auto [significand, exponent] = unpack_finite(type, word);
  const auto scale = std::bit_cast<double>(sign | static_cast<Word>(exponent + 1023) << 52);
  return static_cast<double>(as_signed(significand)) * scale;
}

Word from_double(Type type, double value, Rounding rounding) {
  const auto word = std::bit_cast<Word>(value);
  if (type.bits == 64) return word;
  if (std::isnan(value)) return canonical_nan(type);
  const bool negative = std::signbit(value);
  if (std::isinf(value)) return (negative ? sign_bit(type) : 0) | (largest_finite(type) + 1);
  const auto [significand, exponent] = unpack_finite(f64, word);
  return round_to_format(type, negative, significand, exponent, rounding);
}

Word round_to_format(Type type, bool negative, Word significand, int exponent, Rounding rounding) {
  const Word sign = negative ? sign_bit(type) : 0;
  if (significand == 0) return sign;
  const int zeros = std::countl_zero(significand);
  significand <<= zeros;
  const int biased = exponent + 63 - zeros + exponent_bias(type);
  const int excess = 63 - fraction_bits(type) + std::max(1 - biased, 0);

  Word size = excess < 64 ? significand >> excess : 0;
  const Word dropped = excess <= 64 ? significand << (64 - excess) : 1;
  size += Word{rounds_away(rounding, negative, (size & 1) != 0, dropped)};
  // The leading one of a normal number adds the last 1 to the exponent. In the same way, a fraction
  // that was rounded up past its end moves on to the next exponent.
  size += static_cast<Word>(std::max(biased - 1, 0)) << fraction_bits(type);
  if (size > largest_finite(type)) {
    size = largest_finite(type) + Word{rounds_away(rounding, negative, true, ~Word{0})};
  }
  return sign | size;
}

double sum_rounded_to_odd(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (!std::isfinite(sum)) return sum;
  // Terms that cancel give -0 when rounding down, and +0 otherwise.
  if (sum == 0)
    return rounding == Rounding::down && (std::signbit(a) || std::signbit(b)) ? -0.0 : sum;
  const double lost = std::abs(a) >= std::abs(b) ? b - (sum - a) : a - (sum - b);
  if (lost == 0) return sum;
  const bool overshot = std::signbit(lost) != std::signbit(sum);
  return std::bit_cast<double>((std::bit_cast<Word>(sum) - Word{overshot}) | 1);
}

Word clamp_float(const Form& form, Word word) {
  if (!form.sat && !form.relu) return word;
  if (is_nan(form.type, word)) return form.sat ? 0 : canonical_nan(form.type);
  if ((word & sign_bit(form.type)) != 0) return 0;
  return form.sat ? std::min(word, float_one(form.type)) : word;
}

}  // namespace lockstep::sim::alu
