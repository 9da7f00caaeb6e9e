#include "properties/cases/sample.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

#include "collectives/support/random.hpp"

namespace lockstep {
namespace {

/// Returns a stage's share of the work, relative to the others.
double weight_of(Stage stage) {
  switch (stage) {
    case Stage::sizes: return 6;
    case Stage::types:
    case Stage::compression: return 3;
    case Stage::sequences: return 2;
    default: return 1;
  }
}

/// Returns the indices of each stage's cases in a random order, except that a case which is much
/// like an earlier one comes after all that are not.
std::map<Stage, std::deque<std::size_t>> queues_of(const std::vector<PlannedCase>& planned,
                                                   Random& random) {
  std::vector<std::size_t> order(planned.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  std::map<std::pair<Stage, Call>, std::size_t> seen;
  std::vector<std::size_t> earlier_alike(planned.size());
  for (const std::size_t index : order) {
    const auto& [stage, tried] = planned[index];
    if (tried.training) continue;
    const Call& call = tried.calls[0];
    const Call kind = stage == Stage::sizes
                          ? Call{.collective = call.collective, .count = call.count}
                          : Call{.collective = call.collective,
                                 .type = call.type,
                                 .op = call.op,
                                 .family = call.family,
                                 .group = call.group};
    earlier_alike[index] = seen[{stage, kind}]++;
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return earlier_alike[index]; });
  std::map<Stage, std::deque<std::size_t>> queues;
  for (const std::size_t index : order) queues[planned[index].stage].push_back(index);
  return queues;
}

}  // namespace

double slow_work_of(const Case& tried, bool on_fresh_workers) {
  constexpr double calls_in_training = 30;
  const auto ranks = static_cast<double>(tried.ranks);
  // Each rank of a ring takes a step for each other rank.
  const double for_each_call = 0.15e-3 * ranks * ranks;
  double work = (on_fresh_workers ? 20e-3 * ranks : 0) +
                (tried.training ? calls_in_training * for_each_call : 0);
  for (const Call& call : tried.calls) {
    work += static_cast<double>(call.repeat) *
            (for_each_call + ranks * static_cast<double>(call.bytes(tried.ranks)) / 1e9);
  }
  return work;
}

std::vector<PlannedCase> sample_of(std::vector<PlannedCase> planned, double max_work,
                                   std::uint64_t seed) {
  Random random(seed);
  auto queues = queues_of(planned, random);
  std::vector<bool> taken(planned.size());
  std::map<Stage, double> spent;
  for (double total = 0; !queues.empty();) {
    const auto queue = std::ranges::min_element(
        queues, {}, [&](const auto& one) { return spent[one.first] / weight_of(one.first); });
    const Stage stage = queue->first;
    const std::size_t index = queue->second.front();
    queue->second.pop_front();
    if (queue->second.empty()) queues.erase(queue);

    // The user has asked for the large cases, and training depends on those of a codec's range.
    const bool is_needed = stage == Stage::large || stage == Stage::range;
    const double work = is_needed ? 0 : slow_work_of(planned[index].tried);
    const bool is_first = spent[stage] == 0 && stage != Stage::long_runs;
    const bool fits = total + work <= max_work && work <= max_work / 4;
    if (!is_needed && !is_first && !fits) continue;
    taken[index] = true;
    spent[stage] += work;
    total += work;
  }
  std::vector<PlannedCase> sample;
  for (std::size_t index = 0; index < planned.size(); ++index) {
    if (taken[index]) sample.push_back(std::move(planned[index]));
  }
  return sample;
}

}  // namespace lockstep
