#pragma once

#include <cstdint>
#include <vector>

#include "properties/symptoms/symptom.hpp"

namespace lockstep {

struct Sample {
  std::size_t element = 0;
  std::uint64_t bits = 0;
};

/// The elements of one output that the oracle did not accept.
struct Mismatch {
  Moment moment{};
  std::uint64_t count = 0;
  std::size_t last = 0;
  std::vector<Sample> samples{};  ///< The first few of those elements.
};

}  // namespace lockstep
