#pragma once

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

/// A message takes `latency` plus its bytes over `bandwidth`.
struct Link {
  double bandwidth = 0;
  double latency = 0;
};

/// Models the time of an all-reduce of `bytes` bytes, by following the algorithm's own schedule. A
/// message starts once both ends have reached it. A rank sends one message at a time and receives
/// one at a time; latencies overlap, and reductions take no time. The schedule must be correct.
double longest_path(const Algorithm& algorithm, int world, double bytes,
                    const std::function<Link(int from, int to)>& link_between);

}  // namespace lockstep
