#pragma once

#include <optional>

#include "collectives/schedules/longest_path.hpp"
#include "trainers/job/settings.hpp"

// An analytical model of how training scales. It predicts times, and measures nothing.
namespace lockstep {

/// `server` is a parameter server in addition to the ranks. The others are the built-in schedules.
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
  Link link{};  ///< The link between nodes, if the network has two levels.
  std::optional<int> ranks_per_node{};
  Link node_link{};

  /// Returns the slowest link that the world uses, which sets the speed of a flat algorithm.
  Link slowest(int world) const { return world <= ranks_per_node.value_or(0) ? node_link : link; }
  /// Returns the methods that can run on this network.
  std::vector<Method> methods() const;
};

/// The time of an all-reduce. For every method it is a linear function of the message size.
struct Cost {
  double fixed = 0;
  double per_byte = 0;

  double of(double bytes) const { return fixed + per_byte * bytes; }
};

Cost cost_of(Method method, int world, const Network& network);
/// Computes the same time as `cost_of`, but from the schedule itself instead of a formula.
double schedule_seconds(Method method, int world, const Network& network, double bytes);
/// Returns the link on which a ring all-reduce would have this cost.
Link link_of_ring(const Cost& cost, int world);

struct Winner {
  Method method;
  double from_bytes;
};

/// Lists the fastest method for each range of message sizes, in ascending order from 0 bytes.
std::vector<Winner> winners(int world, const Network& network);

struct Workload {
  double gradient_bytes = 0;
  double compute = 0;  ///< The compute time of one micro-batch, in seconds.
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

/// Returns the bytes that the weights, the gradients and Adam's state take on one rank.
double memory_of(Strategy strategy, double parameters, double gradient_width, int world);

}  // namespace lockstep
