#pragma once

#include <span>

#include "collectives/types/lossy.hpp"

// The results that a compressed sum may give. docs/compression.md derives the bound.
namespace lockstep {

/// What the bound on one element needs to know about the elements that may share its scale.
struct Neighbourhood {
  /// The sum, over the ranks, of each one's largest magnitude there. No partial sum is larger. It
  /// is infinite if a NaN or an infinity may reach the element.
  double magnitude = 0;
  bool has_one_value = false;  ///< All inputs there but one are zero.
};

/// Returns each element's neighbourhood. `columns` holds all ranks' inputs for the first element,
/// then for the second, and so on. With `repeats`, it is one period of a longer buffer.
std::vector<Neighbourhood> neighbourhoods(const Lossy& lossy, std::span<const double> columns,
                                          std::size_t world, bool repeats);

/// The results that one element may have.
struct LossyRange {
  double ideal = 0;  ///< The result with no rounding.
  double low = 0;
  double high = 0;
  double flush = 0;  ///< The extra error that flushing subnormals to zero can cause.
  bool may_overflow = false;
  /// It is an average that cannot overflow if each input is divided before it is rounded or added.
  bool fits_if_divided_first = false;
};

class LossyBound {
 public:
  LossyBound(const Lossy& lossy, DType dtype, int world);

  /// Returns the range for the sum of the values, divided by `divisor`. Where a NaN or an infinity
  /// may have spoilt it, the range holds everything.
  LossyRange range(std::span<const double> values, const Neighbourhood& around,
                   std::size_t divisor) const;

 private:
  double roundings_;
  double step_ = 0;  ///< The error of one rounding, as a share of the block's largest magnitude.
  // All roundings together leave a value between these multiples of itself.
  double shrink_;
  double grow_;
  double lone_shrink_;  ///< The same, for a value that is the largest of its block.
  double smallest_;     ///< The error of a rounding that gives a subnormal.
  double smallest_normal_;
  double largest_;
};

}  // namespace lockstep
