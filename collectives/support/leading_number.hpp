#pragma once

#include <algorithm>
#include <climits>
#include <cstdlib>

namespace lockstep {

/// The number that the text begins with, held within an int; 0 if it begins with none.
inline int leading_number(const char* text) {
  return static_cast<int>(std::clamp<long>(std::strtol(text, nullptr, 10), INT_MIN, INT_MAX));
}

}  // namespace lockstep
