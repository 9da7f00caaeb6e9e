#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

struct Flow {
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;

  Flow& operator+=(const Flow& other) {
    bytes += other.bytes;
    messages += other.messages;
    return *this;
  }
  bool operator==(const Flow&) const = default;
};

/// What one rank sent to each peer, as counted by the sender.
using Traffic = std::vector<Flow>;

inline Flow total(const Traffic& traffic) {
  Flow sum;
  for (const Flow& flow : traffic) sum += flow;
  return sum;
}

}  // namespace lockstep
