#include "properties/oracle/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>
#include "properties/oracle/mpi_values.hpp"

namespace lockstep {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

static_assert(std::ranges::none_of(type_table,
                                   [](const TypeInfo& type) {
                                     return type.saturates && !type.is_float();
                                   }),
              "the oracle expects an integer to wrap round");

/// The oracle computes with at least this many more bits of precision than the element type has.
constexpr int spare_bits = 11;

template <class Real>
constexpr bool has_spare_bits(const TypeInfo& type) {
  return type.precision + spare_bits <= std::numeric_limits<Real>::digits;
}
static_assert(std::ranges::all_of(type_table, has_spare_bits<long double>),
              "the oracle needs 11 spare bits");

/// Each bound is widened by this factor. It covers the oracle's own rounding, and a target that
/// adds in a wider type and then rounds again. Each of those adds at most 2^-11 of the bound.
constexpr double margin = 1 + 0x1p-9;

__extension__ using Int128 = __int128;

Int128 integer_value(DType dtype, Bits bits) {
  return is_unsigned(dtype) ? Int128{bits} : Int128{signed_value(dtype, bits)};
}

/// Multiplies each rank's value by its `mulsum_factor`. The values must be of the exact family, so
/// that doubling a floating-point one only raises its exponent.
std::vector<Bits> premultiplied(DType dtype, std::span<const Bits> values) {
  std::vector<Bits> terms(values.begin(), values.end());
  for (int rank = 0; Bits & term : terms) {
    if (mulsum_factor(rank++) == 1) continue;
    if (!is_float(dtype)) {
      term = 2 * term & mask_of(dtype);
    } else if (const FloatFormat format(dtype); format.value(term) != 0) {
      term += format.fraction_mask() + 1;
    }
  }
  return terms;
}

}  // namespace

Expectation Expectation::of_copy(DType dtype, Bits bits) {
  Expectation expected(dtype);
  expected.may_be_nan_ = is_float(dtype) && FloatFormat(dtype).is_nan(bits);
  expected.by_bits_ = true;
  expected.bits_ = bits;
  if (is_float(dtype)) expected.ideal_ = FloatFormat(dtype).value(bits);
  return expected;
}

Expectation Expectation::of_compressed(DType dtype, const LossyRange& range) {
  Expectation expected(dtype);
  expected.compressed_ = true;
  expected.ideal_ = range.ideal;
  expected.low_ = range.low;
  expected.high_ = range.high;
  expected.flush_ = range.flush;
  expected.may_be_nan_ = expected.may_be_infinite_ = range.may_overflow;
  expected.overflows_ = range.may_overflow && range.fits_if_divided_first;
  return expected;
}

Expectation Expectation::of_reduction(DType dtype, Op op, std::span<const Bits> values, bool exact,
                                      std::size_t world) {
  if (op == Op::mulsum)
    return of_reduction(dtype, Op::sum, premultiplied(dtype, values), exact, world);
  Expectation expected(dtype);
  if (!is_arithmetic(op)) {
    expected.by_bits_ = true;
    expected.by_truth_ = is_logical(op);
    expected.bits_ = reduce_mpi_values(dtype, op, values);
  } else if (!is_float(dtype)) {
    expected.integer(op, values, world);
  } else if (op == Op::min || op == Op::max) {
    expected.min_or_max(op, values);
  } else if (op == Op::prod) {
    expected.product(values, exact);
  } else if (!has_spare_bits<double>(info_of(dtype)) && !(exact && op == Op::sum)) {
    expected.sum<long double>(values, exact, op == Op::avg ? world : 1);
  } else {
    expected.sum<double>(values, exact, op == Op::avg ? world : 1);
  }
  if (info_of(dtype).saturates) expected.saturate(op, values, op == Op::avg ? world : 1);
  return expected;
}

void Expectation::integer(Op op, std::span<const Bits> values, std::size_t world) {
  const Int128 largest = largest_integer(dtype_);
  by_bits_ = true;
  if (op == Op::min || op == Op::max) {
    const auto less = [&](Bits a, Bits b) {
      return integer_value(dtype_, a) < integer_value(dtype_, b);
    };
    bits_ = *(op == Op::min ? std::min_element(values.begin(), values.end(), less)
                            : std::max_element(values.begin(), values.end(), less));
  } else if (op == Op::prod) {
    // The magnitude of the product of the non-zero factors. It can overflow even if one factor is
    // zero, because the zero may come last.
    Bits size = 1;
    bits_ = 1;
    for (const Bits bits : values) {
      const Int128 value = integer_value(dtype_, bits);
      bits_ = bits_ * bits & mask_of(dtype_);
      if (value != 0) {
        overflows_ |=
            __builtin_mul_overflow(size, static_cast<Bits>(value < 0 ? -value : value), &size);
      }
    }
    overflows_ = values.size() > 1 && (overflows_ || size > largest);
  } else {
    Int128 above = 0;
    Int128 below = 0;
    for (const Bits bits : values) {
      const Int128 value = integer_value(dtype_, bits);
      (value < 0 ? below : above) += value;
    }
    overflows_ = above > largest || below < -largest - 1;
    Int128 result = integer_value(dtype_, static_cast<Bits>(above + below) & mask_of(dtype_));
    if (op == Op::avg) result /= Int128{world};
    bits_ = static_cast<Bits>(result) & mask_of(dtype_);
  }
}

void Expectation::min_or_max(Op op, std::span<const Bits> values) {
  const FloatFormat format(dtype_);
  ideal_ = op == Op::min ? infinity : -infinity;
  for (const Bits bits : values) {
    const double value = format.value(bits);
    may_be_nan_ |= std::isnan(value);
    if (op == Op::min ? value < ideal_ : value > ideal_) ideal_ = value;
  }
  low_ = high_ = ideal_;
  if (may_be_nan_) {  // Libraries differ on the min or max of a NaN, so any result is allowed.
    low_ = -infinity;
    high_ = infinity;
  }
  if (std::abs(ideal_) < format.smallest_normal()) flush_ = 2 * format.smallest_normal();
}

template <class Real>
void Expectation::sum(std::span<const Bits> values, bool exact, std::size_t divisor) {
  const FloatFormat format(dtype_);
  const auto count = static_cast<double>(values.size());
  const auto parts = static_cast<double>(divisor);
  // A value below this has low bits that become subnormal if the high bits cancel.
  const double tiny = exact ? 0 : format.smallest_normal() / format.unit_roundoff() * parts;
  Real total = 0;
  Real size = 0;
  double unbounded = 0;   // The sum of the NaNs and infinities.
  std::size_t terms = 0;  // Adding a zero rounds nothing, so zeros are not counted.
  for (const Bits bits : values) {
    const double value = format.value(bits);
    if (!std::isfinite(value)) {
      unbounded += value;
      continue;
    }
    terms += value != 0 ? 1 : 0;
    total += value;
    size += std::abs(value);
    if (std::abs(value) < tiny && value != 0) flush_ = 2 * count * format.smallest_normal();
  }

  // An average may round twice more: once for 1 / W, and once for the product with it.
  const std::size_t roundings = (exact || terms == 0 ? 0 : terms - 1) + (divisor > 1 ? 2 : 0);
  const Real growth = roundings == 0 ? 0 : format.growth(roundings) * margin;
  // The values with the sign of the total add up to (size + |total|) / 2 in magnitude, and the
  // others to (size - |total|) / 2. These are the extreme partial sums.
  const auto overflows = [&](Real twice) {
    return values.size() > 1 && twice / 2 * (1 + growth) > format.largest();
  };
  const bool may_overflow = overflows(size + std::abs(total));
  if (unbounded != 0) {
    ideal_ = unbounded;
    may_be_nan_ = std::isnan(unbounded) || may_overflow;
    if (!std::isnan(unbounded)) low_ = high_ = unbounded;
    return;
  }
  const Real error = size > 0 ? growth * size : 0;
  if (divisor == 1) {
    within(total, error);
  } else {
    within(total / parts, error / parts + format.smallest() * count);
  }
  may_be_infinite_ = may_overflow;
  may_be_nan_ = may_overflow && overflows(size - std::abs(total));
}

void Expectation::product(std::span<const Bits> values, bool exact) {
  const FloatFormat format(dtype_);
  long double product = 1;
  long double largest_partial =
      1;  // The largest and smallest partial products of finite, non-zero factors.
  long double smallest_partial = 1;
  for (const Bits bits : values) {
    const double value = format.value(bits);
    product *= value;
    // In a type that saturates, an infinity becomes a finite factor as soon as it is multiplied.
    if (value != 0 && (std::isfinite(value) || (std::isinf(value) && info_of(dtype_).saturates)))
      (std::abs(value) > 1 ? largest_partial : smallest_partial) *= std::abs(value);
  }

  const long double growth = exact ? 0 : format.growth(values.size() - 1) * margin;
  const bool may_overflow = values.size() > 1 && largest_partial * (1 + growth) > format.largest();
  const bool may_underflow = smallest_partial < format.smallest_normal() * (1 + growth);
  const bool has_nan =
      std::any_of(values.begin(), values.end(), [&](Bits b) { return format.is_nan(b); });
  ideal_ = static_cast<double>(product);
  if (!has_nan && values.size() > 2 && (may_overflow || may_underflow)) {
    // The order decides whether a partial product leaves the range, and then anything can follow.
    low_ = -infinity;
    high_ = infinity;
    may_be_nan_ = true;
    return;
  }
  if (may_underflow) flush_ = infinity;  // A flushed factor makes the whole product zero or NaN.
  if (std::isnan(product)) {
    may_be_nan_ = true;
    flush_ = 0;
  } else if (std::isinf(product)) {
    low_ = high_ = ideal_;
  } else {
    const long double underflow = may_underflow && values.size() > 1 ? format.smallest() : 0;
    within(product, growth * std::abs(product) + underflow);
    may_be_infinite_ = may_overflow;
  }
}

/// Changes what a type that overflows to infinity would allow into what one that saturates does.
void Expectation::saturate(Op op, std::span<const Bits> values, std::size_t divisor) {
  const FloatFormat format(dtype_);
  const double largest = format.largest();
  double above = 0;
  double below = 0;
  for (const Bits bits : values) {
    const double value = format.value(bits);
    if (format.is_nan(bits)) return;
    (value < 0 ? below : above) += std::abs(value);
  }
  const bool adds = op == Op::sum || op == Op::avg;
  if (std::isinf(above + below)) {
    // An infinity may stay, or may become the largest value and then be added to.
    const auto least = [&](double own_sign, double other_sign) {
      const double growth = format.growth(values.size() + 1) * margin;
      const double kept = std::min(own_sign, largest);
      return std::isinf(other_sign)
                 ? -infinity
                 : std::max(-largest, kept / static_cast<double>(divisor) * (1 - growth) -
                                          other_sign * (1 + growth));
    };
    if (adds) low_ = least(above, below);
    if (adds) high_ = -least(below, above);
    if (low_ > high_) return;
    low_ = std::min(low_, largest);
    high_ = std::max(high_, -largest);
    return;
  }
  if (adds) {
    // A partial sum of one sign may lose all that it has beyond the largest value.
    low_ -= std::max(above - largest, 0.0) / static_cast<double>(divisor);
    high_ += std::max(below - largest, 0.0) / static_cast<double>(divisor);
  }
  ideal_ = std::clamp(ideal_, -largest, largest);
  low_ = std::clamp(low_, -largest, largest);
  high_ = std::clamp(high_, -largest, largest);
  may_be_nan_ = may_be_infinite_ = false;
}

template <class Real>
void Expectation::within(Real centre, Real radius) {
  ideal_ = static_cast<double>(centre);
  // The ends are rounded inward, so that the interval holds exactly the doubles that the true
  // interval does.
  low_ = static_cast<double>(centre - radius);
  high_ = static_cast<double>(centre + radius);
  if (low_ < centre - radius) low_ = std::nextafter(low_, infinity);
  if (high_ > centre + radius) high_ = std::nextafter(high_, -infinity);
}

bool Expectation::is_bounded() const {
  if (compressed_) return low_ > 0 || high_ < 0;
  return by_bits_ || !(width() > FloatFormat(dtype_).largest());
}

Match Expectation::match(Bits got) const {
  if (by_truth_) return (got != 0) == (bits_ != 0) ? Match::right : Match::wrong;
  if (by_bits_) {
    if (got == bits_ || (may_be_nan_ && FloatFormat(dtype_).is_nan(got))) return Match::right;
    return overflows_ ? Match::tolerated : Match::wrong;
  }
  const double value = FloatFormat(dtype_).value(got);
  if (compressed_ && !std::isfinite(ideal_))
    return std::isfinite(value) ? Match::tolerated : Match::right;
  if (overflows_ && !std::isfinite(value)) return Match::tolerated;
  if (std::isnan(value) ? may_be_nan_ : value >= low_ && value <= high_) return Match::right;
  if (std::isinf(value) && may_be_infinite_) return Match::right;
  const bool flushed = flush_ == infinity ? value == 0 || (std::isnan(value) && std::isinf(ideal_))
                                          : flush_ > 0 && low_ <= high_ && value >= low_ - flush_ &&
                                                value <= high_ + flush_;
  return flushed ? Match::tolerated : Match::wrong;
}

std::string Expectation::describe() const {
  if (by_bits_) return format_element(dtype_, bits_);
  std::string ideal = format_real(dtype_, ideal_);
  if (compressed_ && !std::isfinite(ideal_)) return ideal;
  // The range of a compressed result need not have the ideal in its middle.
  if (compressed_ && high_ > low_)
    return fmt::format("{} (from {:.5g} to {:.5g})", ideal, low_, high_);
  return high_ > low_ ? fmt::format("{} within {:.2g}", ideal, high_ / 2 - low_ / 2) : ideal;
}

}  // namespace lockstep
