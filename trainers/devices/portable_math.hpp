#pragma once

#include <lockstep/detail/arithmetic.hpp>

// exp, tanh and log built only from addition, subtraction, multiplication and division, which every
// CPU and GPU rounds in the same way. The platforms' own versions differ in the last bit, which
// would leave no bound on the difference between two gradients. These versions are accurate to a
// few units in the last place.
namespace lockstep::portable {

/// ln 2 is split into two parts. The first has few enough bits that its multiples are exact.
constexpr double ln2_high = 0x1.62e42feep-1;
constexpr double ln2_low = 0x1.a39ef35793c76p-33;

LOCKSTEP_ANYWHERE double power_of_two(int exponent) {
  return same_bits<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

/// Sets `k` and returns the value m for which e^x = 2^k (1 + m).
LOCKSTEP_ANYWHERE double reduced_expm1(double x, int& k) {
  k = static_cast<int>(x / ln2_high + (x < 0 ? -0.5 : 0.5));
  const double r = (x - k * ln2_high) - k * ln2_low;
  double series = 0;
  for (int n = 14; n > 1; --n) series = (series + 1) * r / n;
  return r + r * series;
}

LOCKSTEP_ANYWHERE double exp(double x) {
  if (!(x > -750 && x < 750)) return x < 0 ? 0 : x * 0x1p1023;
  int k = 0;
  const double near_one = 1 + reduced_expm1(x, k);
  return near_one * power_of_two(k / 2) * power_of_two(k - k / 2);
}

LOCKSTEP_ANYWHERE double tanh(double x) {
  const double size = x < 0 ? -x : x;
  if (!(size < 20)) return x < 0 ? -1 : x > 0 ? 1 : x;
  int k = 0;
  const double part = reduced_expm1(2 * size, k);
  const double expm1_of_2x = part * power_of_two(k) + (power_of_two(k) - 1);
  return (x < 0 ? -expm1_of_2x : expm1_of_2x) / (expm1_of_2x + 2);
}

/// `x` must be a NaN, or finite and at least 1.
LOCKSTEP_ANYWHERE double log(double x) {
  if (!(x >= 1)) return x;
  const int k = static_cast<int>(same_bits<std::uint64_t>(x * 1.4142135623730951) >> 52) - 1023;
  const double near_one = x * power_of_two(-k);
  const double s = (near_one - 1) / (near_one + 1);
  double series = 0;
  for (int n = 23; n > 1; n -= 2) series = (series + 1.0 / n) * s * s;
  return k * ln2_high + (2 * (s + s * series) + k * ln2_low);
}

}  // namespace lockstep::portable
