#pragma once

#include <optional>

#include "collectives/schedules/longest_path.hpp"
#include "trainers/job/settings.hpp"

// The scaling model. Nothing here is measured.
namespace lockstep {

/// `server` is a parameter server beside the ranks. The others are the built-in schedules.
enum class Method : std::uint8_t {
  ring,
  tree,
  recursive_doubling,
  halving_doubling,
  server,
  hierarchical
};
const Spellings& spellings(Method);

struct Network {
  Link link{};  ///< Between nodes, if there are two levels.
  std::optional<int> ranks_per_node{};
  Link node_link{};

  /// A flat algorithm goes at the speed of its slowest link.
  Link slowest(int world) const { return world <= ranks_per_node.value_or(0) ? node_link : link; }
  /// Those that apply.
  std::vector<Method> methods() const;
};

/// Every method's time is a line in the size.
struct Cost {
  double fixed = 0;
  double per_byte = 0;

  double of(double bytes) const { return fixed + per_byte * bytes; }
};

Cost cost_of(Method method, int world, const Network& network);
/// The same time, from the schedule itself.
double schedule_seconds(Method method, int world, const Network& network, double bytes);
/// The link on which a ring has this cost.
Link link_of_ring(const Cost& cost, int world);

struct Winner {
  Method method;
  double from_bytes;
};

/// The fastest method from each size on, starting at 0.
std::vector<Winner> winners(int world, const Network& network);

struct Workload {
  double gradient_bytes = 0;
  double compute = 0;  ///< Seconds for one micro-batch.
  std::size_t accumulate = 1;
  double backward_share = 2.0 / 3;
  double serial_share = 0;
  std::optional<double> bucket_bytes{};
};

struct Scaling {
  double step_seconds;
  double weak_efficiency;
  double strong_speedup;
  double bucket_bytes;
  double overlapped_seconds;
  double overlapped_efficiency;
  double overlapped_speedup;
  double full_overlap_efficiency;
};

Scaling scaling_of(const Workload& work, const Cost& cost, int world);

/// Of weights, gradients and Adam's state, on one rank.
double memory_of(Strategy strategy, double parameters, double gradient_width, int world);

}  // namespace lockstep
