#include "harness/plan/plan.hpp"

#include <fmt/core.h>

#include "harness/output/text/speed_text.hpp"

namespace lockstep {
namespace {

std::string describe_link(const Link& link) {
  return format_bandwidth(link.bandwidth) + " with " +
         (link.latency > 0 ? format_seconds(link.latency) + " of" : "no") + " latency";
}

}  // namespace

std::vector<PlanRow> rows_of(const Plan& plan) {
  std::vector<PlanRow> rows;
  for (const int world : plan.worlds) {
    const auto ranks = static_cast<std::size_t>(world);
    const Cost cost = cost_of(plan.method, world, plan.network);
    const double bytes = plan.work.gradient_bytes;
    PlanRow& row = rows.emplace_back(PlanRow{world, plan.work, cost.of(bytes)});
    if (plan.against_schedules && world <= max_schedule_ranks)
      row.schedule_seconds = schedule_seconds(plan.method, world, plan.network, bytes);
    if (plan.micro_batch) {
      const std::size_t at_once = *plan.micro_batch * ranks;
      if (plan.global_batch) row.work.accumulate = (*plan.global_batch + at_once - 1) / at_once;
      row.effective_batch = at_once * row.work.accumulate;
    }
    if (plan.learning_rate) {
      row.learning_rate =
          *plan.learning_rate * (plan.global_batch ? static_cast<double>(*row.effective_batch) /
                                                         static_cast<double>(*plan.global_batch)
                                                   : world);
    }
    if (plan.work.compute <= 0) continue;
    row.scaling = scaling_of(row.work, cost, world);
    if (!plan.global_batch) continue;
    // The global batch is fixed, so the step time already reflects that each rank has fewer
    // micro-batches. The speed-up is against one rank that works through the whole batch.
    const double alone = plan.work.compute * static_cast<double>(*plan.global_batch) /
                         static_cast<double>(*plan.micro_batch);
    const double serial = plan.work.serial_share * alone * (1 - 1.0 / world);
    row.scaling->strong_speedup = alone / (row.scaling->step_seconds + serial);
    row.scaling->overlapped_speedup = alone / (row.scaling->overlapped_seconds + serial);
  }
  return rows;
}

std::vector<std::string> assumptions_of(const Plan& plan) {
  const Network& network = plan.network;
  std::vector<std::string> all{
      fmt::format("one {} all-reduce of {:.4g} GB in each step, as in DDP; reductions cost nothing",
                  name_of(plan.method), plan.work.gradient_bytes / 1e9),
      fmt::format("each rank has a link of its own, in both directions: {} ({})",
                  describe_link(network.link), plan.link_source)};
  if (network.ranks_per_node) {
    all.push_back(fmt::format(
        "nodes of {} ranks have {} inside; a flat algorithm goes at the speed of its slowest link",
        *network.ranks_per_node, describe_link(network.node_link)));
  }
  if (plan.work.compute > 0) {
    all.push_back(fmt::format("a micro-batch takes {} on every rank, {:.0f}% of it backward",
                              format_seconds(plan.work.compute), 100 * plan.work.backward_share));
    all.emplace_back(
        "weak scaling keeps each rank's work, and strong scaling shares out that of one rank");
    all.push_back(fmt::format(
        "overlap: buckets of {} become ready evenly in the last backward pass, and do not slow it",
        plan.work.bucket_bytes ? byte_size(static_cast<std::uint64_t>(*plan.work.bucket_bytes))
                               : "25 MiB, or more where that is faster,"));
  }
  if (plan.learning_rate)
    all.emplace_back("the learning rate grows with the effective batch, and needs a warm-up");
  if (plan.parameters) {
    all.push_back(fmt::format("memory is Adam's {:g} bytes a parameter, without activations",
                              memory_of(Strategy::ddp, 1, plan.gradient_width, 1)));
  }
  return all;
}

void fit_link(const SpeedResults& results, const std::string& name, const std::string& target,
              Plan& plan) {
  std::vector<const Sweep*> usable;
  std::set<std::string> targets;
  for (const Sweep& sweep : results.sweeps) {
    if (sweep.collective != "all_reduce" || sweep.ranks < 2 || sweep.verdict == Status::fail ||
        sweep.machine.oversubscribed || (!target.empty() && sweep.target != target)) {
      continue;
    }
    usable.push_back(&sweep);
    targets.insert(sweep.target);
  }
  if (usable.empty()) {
    throw UsageError(fmt::format(
        "--fit: '{}' has no all-reduce{} with right results on two ranks or more, each with a core "
        "or GPU of its own",
        name, target.empty() ? "" : " of " + target));
  }
  if (targets.size() > 1) {
    throw UsageError(fmt::format("--fit: '{}' has {}; choose one with --target", name,
                                 joined({targets.begin(), targets.end()})));
  }
  Sweep all = **std::max_element(usable.begin(), usable.end(),
                                 [](auto* a, auto* b) { return a->ranks < b->ranks; });
  all.measurements.clear();
  std::set<std::uint64_t> sizes;
  for (const Sweep* sweep : usable) {
    if (sweep->describe() != all.describe()) continue;
    for (const Measurement& m : sweep->measurements) {
      all.measurements.push_back(m);
      if (m.bytes > 0) sizes.insert(m.bytes);
    }
  }
  const std::optional<Fit> fit = all.fit();
  if (!fit) {
    throw UsageError(
        fmt::format("--fit: '{}' needs three sizes or more, with times that grow", name));
  }
  plan.network.link = link_of_ring({fit->latency, 1 / fit->bandwidth}, all.ranks);
  plan.link_source = fmt::format(
      "fitted as a ring to the {} times of {} on {} ranks, from {} to {}, and off by up to {:.0f}% "
      "there",
      results.imported ? "imported" : "measured", all.target, all.ranks, byte_size(*sizes.begin()),
      byte_size(*sizes.rbegin()), 100 * fit->worst_error);
}

}  // namespace lockstep
