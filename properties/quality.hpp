#pragma once

#include <map>

#include "properties/judges/judge.hpp"

namespace lockstep {

/// What was measured of a compressed target, in one world and with one type.
struct Quality {
  /// The worst error is that of all inputs. The other sums are those of dense inputs alone.
  ErrorSums errors{};
  /// The bytes that the busiest rank sent, over what it would send in an uncompressed ring.
  std::optional<double> ring_ratio{};
  std::size_t ring_ratio_bytes = 0;  ///< The size of the largest all-reduce, which that is from.
};

using Qualities = std::map<std::pair<int, DType>, Quality>;

/// Adds the measurements of a case, unless it had a wrong result or moved no data.
void add_quality(Qualities& qualities, const Case& tried, const Verdict& verdict);

/// Returns what the busiest rank sent in an all-reduce of `bytes`, over what a ring would send.
double ring_ratio(const std::vector<std::uint64_t>& sent_bytes, std::size_t bytes);

}  // namespace lockstep
