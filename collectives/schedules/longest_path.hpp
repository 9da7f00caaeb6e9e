#pragma once

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// A message takes `latency` plus its bytes over `bandwidth`.
struct Link {
  double bandwidth = 0;
  double latency = 0;
};

/// The modelled time of an all-reduce of so many bytes, through the very steps that would run. A
/// message starts once both ends have reached it. A rank sends one message at a time, and receives
/// one; latencies overlap, and reductions are free. The schedule must be sound.
double longest_path(const Algorithm& algorithm, int world, double bytes,
                    const std::function<Link(int from, int to)>& link_between);

}  // namespace lockstep
