#include "properties/oracle/lossy_bound.hpp"

#include <cmath>

#include "properties/oracle/number_format.hpp"

namespace lockstep {
namespace {

/// A scale may be stored with as few digits as f16 has.
constexpr double scale_error = 0x1p-11;
/// This covers the oracle's own rounding, and a step that has grown with its scale's error.
constexpr double lossy_margin = 1 + 0x1p-9;

/// Returns, for each element, `combine` folded over all elements within `reach` of it. Beyond its
/// ends, the buffer either repeats or holds zeros.
///
/// The padded buffer is cut into pieces as long as a window. Each window is then the end of one
/// piece and the start of the next, so the time does not depend on the reach.
template <class Combine>
std::vector<double> fold_windows(const std::vector<double>& values, std::size_t reach, bool repeats,
                                 Combine combine) {
  const std::size_t length = values.size();
  const std::size_t window = 2 * reach + 1;
  std::vector<double> from_start(length + 2 * reach);
  std::ranges::copy(values, &from_start[reach]);
  if (repeats) {
    std::copy_n(&values[length - reach], reach, from_start.begin());
    std::copy_n(values.begin(), reach, &from_start[reach + length]);
  }
  std::vector<double> to_end = from_start;
  for (std::size_t first = 0; first < to_end.size(); first += window) {
    const std::size_t last = std::min(first + window, to_end.size()) - 1;
    for (std::size_t i = 1; i <= last - first; ++i) {
      from_start[first + i] = combine(from_start[first + i - 1], from_start[first + i]);
      to_end[last - i] = combine(to_end[last - i], to_end[last - i + 1]);
    }
    // A window that is just this piece must not count it twice.
    if (last - first + 1 == window) from_start[last] = 0;
  }
  to_end.resize(length);
  for (std::size_t i = 0; i < length; ++i)
    to_end[i] = combine(to_end[i], from_start[i + 2 * reach]);
  return to_end;
}

}  // namespace

std::vector<Neighbourhood> neighbourhoods(const Lossy& lossy, std::span<const double> columns,
                                          std::size_t world, bool repeats) {
  const std::size_t length = columns.size() / world;
  if (length == 0) return {};
  const auto reach_of = [&](std::size_t blocks) {
    if (!lossy.may_have_scale()) return std::size_t{0};
    return lossy.block == 0 ? length : std::min(blocks * lossy.block, length);
  };
  const std::size_t reach = reach_of(1);
  repeats = repeats && reach > 0;
  std::vector<Neighbourhood> all(length);
  std::vector<double> sizes(length);
  std::vector<double> values_in_column(length);
  for (std::size_t rank = 0; rank < world; ++rank) {
    for (std::size_t i = 0; i < length; ++i) {
      const double value = columns[i * world + rank];
      sizes[i] = std::isnan(value) ? HUGE_VAL : std::abs(value);
      values_in_column[i] += value != 0 ? 1 : 0;
    }
    const std::vector<double> largest =
        fold_windows(sizes, reach, repeats, [](double a, double b) { return std::max(a, b); });
    for (std::size_t i = 0; i < length; ++i) all[i].magnitude += largest[i];
  }
  const std::vector<double> values = fold_windows(values_in_column, reach, repeats, std::plus());
  for (std::size_t i = 0; i < length; ++i) all[i].has_one_value = values[i] == 1;

  // Where blocks move between roundings, as in recursive halving, each one spreads a NaN further.
  for (std::size_t i = 0; i < length; ++i) sizes[i] = std::isinf(all[i].magnitude) ? 1 : 0;
  if (!contains(sizes, 1.0)) return all;
  const auto more_blocks =
      static_cast<std::size_t>(lossy.roundings_in(static_cast<int>(world)) - 1);
  const std::size_t further = reach_of(more_blocks);
  const std::vector<double> spoilt =
      fold_windows(sizes, further, repeats && further > 0, std::plus());
  for (std::size_t i = 0; i < length; ++i) all[i].magnitude += spoilt[i] > 0 ? HUGE_VAL : 0;
  return all;
}

LossyBound::LossyBound(const Lossy& lossy, DType dtype, int world)
    : roundings_(lossy.roundings_in(world)) {
  const FloatFormat own(dtype);
  smallest_ = own.smallest();
  smallest_normal_ = own.smallest_normal();
  largest_ = own.largest();
  // Encoding and decoding each round once in the call's own type.
  double relative = 2 * own.unit_roundoff() + (lossy.may_have_scale() ? scale_error : 0);
  if (const auto type = lossy.float_type()) {
    const FloatFormat wire(*type);
    relative += 2 * wire.unit_roundoff();
    // A scale brings the block's largest magnitude to 1 or more.
    if (lossy.may_have_scale()) step_ = wire.smallest();
    if (!lossy.has_scale()) {
      smallest_ = std::max(smallest_, wire.smallest());
      smallest_normal_ = std::max(smallest_normal_, wire.smallest_normal());
      largest_ = std::min(largest_, wire.largest());
    }
  } else {
    step_ = 1.0 / lossy.levels();
  }
  relative *= lossy_margin;
  step_ *= lossy_margin;
  // The additions round too, and an average twice more.
  const double plain = own.unit_roundoff() * lossy_margin;
  const double plain_shrink = std::pow(1 - plain, world + 1);
  shrink_ = std::pow(1 - relative, roundings_) * plain_shrink;
  grow_ = std::pow(1 + relative, roundings_) * std::pow(1 + plain, world + 1);
  lone_shrink_ = std::pow(1 - relative - step_, roundings_) * plain_shrink;
}

LossyRange LossyBound::range(std::span<const double> values, const Neighbourhood& around,
                             std::size_t divisor) const {
  const auto parts = static_cast<double>(divisor);
  double total = 0;
  double above = 0;
  double below = 0;
  int terms = 0;
  int subnormals = 0;
  for (const double value : values) {
    total += value;
    above += std::max(value, 0.0);
    below -= std::min(value, 0.0);
    terms += static_cast<int>(value != 0);
    subnormals += static_cast<int>(std::abs(value) < smallest_normal_ * parts);
  }
  subnormals -= static_cast<int>(values.size()) - terms;
  if (!std::isfinite(around.magnitude)) return {total / parts, -HUGE_VAL, HUGE_VAL, 0, true};
  if (around.magnitude == 0) return {};

  const double steps = roundings_ * step_ * around.magnitude * grow_;
  // A partial sum of one sign may saturate, and lose all that it has beyond the largest value.
  double low = std::min(above, largest_) * shrink_ - below * grow_ - steps;
  double high = above * grow_ - std::min(below, largest_) * shrink_ + steps;
  if (around.has_one_value && total > 0)
    low = std::max(low, std::min(total, largest_) * lone_shrink_);
  if (around.has_one_value && total < 0)
    high = std::min(high, -std::min(-total, largest_) * lone_shrink_);
  // A target may divide before it rounds, so this error is not divided.
  const double underflow = (roundings_ + 2) * std::max(terms, 1) * smallest_;
  // Rounding takes no value beyond the largest one, so a single term needs no room to grow.
  const double largest_mean = std::max(above, below) / parts * (terms == 1 ? 1 : grow_);
  return {total / parts,
          low / parts - underflow,
          high / parts + underflow,
          subnormals > 0 ? terms * smallest_normal_ : 0,
          std::max(above, below) * grow_ + steps > largest_,
          divisor > 1 && step_ == 0 && largest_mean <= largest_};
}

}  // namespace lockstep
