#include "trainers/parallel/scaling.hpp"

#include <bit>
#include <cmath>

namespace lockstep {
namespace {

constexpr double default_bucket_bytes = 25 << 20;

/// The cost of paying the link's latency `steps` times and sending the whole buffer `buffers`
/// times.
Cost link_cost(const Link& link, double steps, double buffers) {
  return {steps * link.latency, buffers / link.bandwidth};
}

Cost ring(const Link& link, double world) {
  return link_cost(link, 2 * (world - 1), 2 * (world - 1) / world);
}

/// Returns the time of a step in which communication overlaps computation. Buckets become ready at
/// even intervals during the last backward pass, and are reduced one after another.
double with_overlap(const Workload& work, const Cost& cost, double compute, double bucket_bytes) {
  const double buckets = std::ceil(work.gradient_bytes / bucket_bytes);
  const double each = cost.of(work.gradient_bytes / buckets);
  const double backward = compute / static_cast<double>(work.accumulate) * work.backward_share;
  return std::max(compute + each, compute - backward + backward / buckets + buckets * each);
}

double best_bucket(const Workload& work, const Cost& cost, double compute) {
  double best = default_bucket_bytes;
  for (int doublings = 1; std::ldexp(default_bucket_bytes, doublings - 1) < work.gradient_bytes;
       ++doublings) {
    const double bytes = std::ldexp(default_bucket_bytes, doublings);
    if (with_overlap(work, cost, compute, bytes) < with_overlap(work, cost, compute, best))
      best = bytes;
  }
  return std::min(best, work.gradient_bytes);
}

}  // namespace

const Spellings& spellings(Method /*method*/) {
  static const Spellings known{
      "algorithm",
      {"ring", "tree", "recursive-doubling", "halving-doubling", "server", "hierarchical"},
      {{"parameter-server", "server"}, {"two-level", "hierarchical"}}};
  return known;
}

std::vector<Method> Network::methods() const {
  std::vector<Method> all = every<Method>();
  if (!ranks_per_node) std::erase(all, Method::hierarchical);
  return all;
}

Cost cost_of(Method method, int world, const Network& network) {
  if (world == 1) return {};
  const Link link = network.slowest(world);
  const auto ranks = static_cast<unsigned>(world);
  const double groups = std::bit_floor(ranks);
  const double levels = std::log2(groups);
  // Each rank beyond the largest power of two sends its buffer to a partner and gets the result
  // back, which takes two more steps.
  const double extra_steps = std::has_single_bit(ranks) ? 0 : 2;
  switch (method) {
    case Method::ring: return ring(link, world);
    case Method::tree: return link_cost(link, 2 * levels + extra_steps, 2 * levels + extra_steps);
    case Method::recursive_doubling:
      return link_cost(link, levels + extra_steps, levels + extra_steps);
    case Method::halving_doubling:
      return link_cost(link, 2 * levels + extra_steps, 2 * (groups - 1) / groups + extra_steps);
    case Method::server: return link_cost(link, world + 1, 2.0 * world);
    default: break;
  }
  const int size = network.ranks_per_node.value();
  const int members = std::min(size, world) - 1;
  const int nodes = (world + size - 1) / size;
  const Cost inside = link_cost(network.node_link, members > 0 ? members + 1 : 0, 2.0 * members);
  const Cost between = ring(network.link, nodes);
  return {inside.fixed + between.fixed, inside.per_byte + between.per_byte};
}

double schedule_seconds(Method method, int world, const Network& network, double bytes) {
  if (world == 1) return 0;
  if (method == Method::hierarchical) {
    const int size = network.ranks_per_node.value();
    return longest_path(hierarchical_algorithm(size), world, bytes, [&](int from, int to) {
      return from / size == to / size ? network.node_link : network.link;
    });
  }
  const bool served = method == Method::server;
  return longest_path(find_algorithm(served ? "root" : name_of(method)), world + (served ? 1 : 0),
                      bytes, [&](int, int) { return network.slowest(world); });
}

Link link_of_ring(const Cost& cost, int world) {
  const Cost unit = ring({1, 1}, world);
  return {unit.per_byte / cost.per_byte, cost.fixed / unit.fixed};
}

std::vector<Winner> winners(int world, const Network& network) {
  const auto cost = [&](Method method) { return cost_of(method, world, network); };
  const std::vector<Method> methods = network.methods();
  std::vector<Winner> found{{*std::min_element(methods.begin(), methods.end(),
                                               [&](Method a, Method b) {
                                                 return std::pair(cost(a).fixed, cost(a).per_byte) <
                                                        std::pair(cost(b).fixed, cost(b).per_byte);
                                               }),
                             0}};
  for (;;) {
    const Cost leading = cost(found.back().method);
    std::optional<Winner> next;
    for (const Method method : methods) {
      const double gain = leading.per_byte - cost(method).per_byte;
      if (gain <= 1e-12 * leading.per_byte) continue;
      const double from = (cost(method).fixed - leading.fixed) / gain;
      if (!next || from < next->from_bytes) next = {method, from};
    }
    if (!next) return found;
    if (next->from_bytes <= found.back().from_bytes) found.pop_back();
    found.push_back(*next);
  }
}

Scaling scaling_of(const Workload& work, const Cost& cost, int world) {
  const double compute = work.compute * static_cast<double>(work.accumulate);
  const double shared = compute * (work.serial_share + (1 - work.serial_share) / world);
  const double all_reduce = cost.of(work.gradient_bytes);
  const auto bucket = [&](double seconds) {
    return work.bucket_bytes.value_or(best_bucket(work, cost, seconds));
  };
  const double overlapped = with_overlap(work, cost, compute, bucket(compute));
  return {.step_seconds = compute + all_reduce,
          .weak_efficiency = compute / (compute + all_reduce),
          .strong_speedup = compute / (shared + all_reduce),
          .bucket_bytes = bucket(compute),
          .overlapped_seconds = overlapped,
          .overlapped_efficiency = compute / overlapped,
          .overlapped_speedup = compute / with_overlap(work, cost, shared, bucket(shared)),
          .full_overlap_efficiency = compute / std::max(compute, all_reduce)};
}

double memory_of(Strategy strategy, double parameters, double gradient_width, int world) {
  const Settings settings{.strategy = strategy};
  const auto part = [&](bool sharded, double bytes) { return sharded ? bytes / world : bytes; };
  // Adam keeps two moments. With weights narrower than f32, it keeps both moments and a master copy
  // of the weights in f32.
  const double state = gradient_width < 4 ? 12 : 2 * gradient_width;
  return parameters * (part(settings.shards_weights(), gradient_width) +
                       part(settings.shards_gradients(), gradient_width) +
                       part(settings.shards_optimizer(), state));
}

}  // namespace lockstep
