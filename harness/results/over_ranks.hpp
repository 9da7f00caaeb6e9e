#pragma once

#include <cstdint>

#include "collectives/support/names.hpp"

namespace lockstep {

/// How the ranks' times become one. The values are those of nccl-tests' -a.
enum class OverRanks : std::uint8_t { rank_0, mean, fastest, slowest };

inline const Spellings& spellings(OverRanks) {
  static const Spellings known{"choice of rank", {"rank_0", "mean", "fastest", "slowest"}};
  return known;
}

}  // namespace lockstep
