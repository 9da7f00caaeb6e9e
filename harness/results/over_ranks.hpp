#pragma once

#include <array>
#include <cstdint>

#include "collectives/support/names.hpp"

namespace lockstep {

/// How the ranks' times become one. The values are those of nccl-tests' -a.
enum class OverRanks : std::uint8_t { rank_0, mean, fastest, slowest };

inline const Spellings& spellings(OverRanks) {
  static const Spellings known{"choice of rank", {"rank_0", "mean", "fastest", "slowest"}};
  return known;
}

/// Returns a phrase such as "the mean over the ranks".
inline const char* describe(OverRanks over_ranks) {
  constexpr std::array phrases{"rank 0's", "the mean over the ranks", "the fastest rank's",
                               "the slowest rank's"};
  return phrases.at(static_cast<std::size_t>(over_ranks));
}

}  // namespace lockstep
