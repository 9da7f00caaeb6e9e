#pragma once

#include "collectives/schedules/algorithm.hpp"

namespace lockstep::algorithms {

/// Returns one transfer of `part(peer)` for each rank but this one.
template <class Part>
std::vector<Transfer> with_others(const Builder& b, Part part) {
  std::vector<Transfer> transfers;
  for (int peer = 0; peer < b.world(); ++peer) {
    if (peer != b.rank()) transfers.push_back({peer, part(peer)});
  }
  return transfers;
}

}  // namespace lockstep::algorithms
