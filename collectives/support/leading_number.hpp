#pragma once

#include <algorithm>
#include <climits>
#include <cstdlib>

namespace lockstep {

/// Parses the number at the start of `text`, clamped to the range of int. Returns 0 if there is
/// none.
inline int leading_number(const char* text) {
  return static_cast<int>(std::clamp<long>(std::strtol(text, nullptr, 10), INT_MIN, INT_MAX));
}

}  // namespace lockstep
