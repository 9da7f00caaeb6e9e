#include "harness/bench/rank_times.hpp"

#include <algorithm>

#include "harness/results/statistics.hpp"

namespace lockstep {
namespace {

double one_time_of(const std::vector<double>& by_rank, OverRanks over_ranks) {
  switch (over_ranks) {
    case OverRanks::rank_0: return by_rank.front();
    case OverRanks::mean: return mean(by_rank);
    case OverRanks::fastest: return std::ranges::min(by_rank);
    case OverRanks::slowest: break;
  }
  return std::ranges::max(by_rank);
}

}  // namespace

Timing combine(const std::vector<Timing>& by_rank, OverRanks over_ranks) {
  Timing combined;
  for (const auto list : {&Timing::batches, &Timing::calls, &Timing::reference_batches}) {
    std::vector<std::vector<double>> columns;
    for (const Timing& timing : by_rank) {
      const std::vector<double>& times = timing.*list;
      columns.resize(std::max(columns.size(), times.size()));
      for (std::size_t i = 0; i < times.size(); ++i) columns[i].push_back(times[i]);
    }
    for (const std::vector<double>& column : columns)
      (combined.*list).push_back(one_time_of(column, over_ranks));
  }
  for (const Timing& timing : by_rank)
    combined.preempted.insert(timing.preempted.begin(), timing.preempted.end());
  return combined;
}

double undisturbed_time(const Timing& timing) {
  std::vector<double> times;
  for (std::size_t batch = 0; batch < timing.batches.size(); ++batch) {
    if (!timing.preempted.contains(batch)) times.push_back(timing.batches[batch]);
  }
  return times.empty() ? std::ranges::min(timing.batches) : mean(times);
}

}  // namespace lockstep
