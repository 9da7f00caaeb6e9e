#include "trainers/job/batch_plan.hpp"

#include <numeric>

#include <fmt/core.h>

#include "collectives/schedules/schedule.hpp"

namespace lockstep {

std::span<const std::size_t> micro_batch(const Rows& shard, std::size_t index, std::size_t parts) {
  const Range part =
      Range{.count = shard.size()}.chunk(static_cast<int>(index), static_cast<int>(parts));
  return std::span(shard).subspan(part.offset, part.count);
}

BatchPlan::BatchPlan(const Job& job, const Settings& settings, int world)
    : job_(job), settings_(settings), world_(static_cast<std::size_t>(world)) {
  if (job.sampler) sampler_.emplace(*job.sampler, job.data.rows, world);
  if (steps() == 0) {
    throw UsageError(fmt::format("the job has no steps: drop_last leaves none of its {} to {}",
                                 counted(job.data.rows, "row"), counted(world_, "rank")));
  }
  const auto& shards = settings.shards;
  if (!shards.empty() && shards.size() != world_) {
    throw UsageError(fmt::format("--shards lists {} for {}; give one for each rank",
                                 counted(shards.size(), "size"), counted(world_, "rank")));
  }
  const std::size_t rows = std::accumulate(shards.begin(), shards.end(), std::size_t{0});
  if (!shards.empty() && rows != largest_batch()) {
    throw UsageError(fmt::format("--shards adds up to {}, but a full batch of this job has {}",
                                 rows, counted(largest_batch(), "row")));
  }
  const auto& run_out = settings.run_out;
  if (!run_out.empty() &&
      (run_out.size() != world_ || *std::max_element(run_out.begin(), run_out.end()) < steps())) {
    throw UsageError("--run-out must leave one rank with data until the last step");
  }
}

std::size_t BatchPlan::steps_per_epoch() const {
  if (!sampler_) return job_.batches.size();
  return (sampler_->length() + job_.sampler->batch - 1) / job_.sampler->batch;
}

std::size_t BatchPlan::steps() const {
  return steps_per_epoch() * (sampler_ ? job_.sampler->epochs : 1);
}

std::size_t BatchPlan::largest_batch() const {
  std::size_t largest = sampler_ ? std::min(job_.sampler->batch, sampler_->length()) : 0;
  for (const Rows& rows : job_.batches) largest = std::max(largest, rows.size());
  return largest;
}

std::size_t BatchPlan::largest_shard() const {
  const auto& shards = settings_.shards;
  return shards.empty() ? (largest_batch() + world_ - 1) / world_
                        : *std::max_element(shards.begin(), shards.end());
}

Rows BatchPlan::batch(std::size_t step) const {
  if (!sampler_) return job_.batches.at(step);
  if (const std::size_t epoch = step / steps_per_epoch(); epoch_ != epoch) {
    order_ = sampler_->order(epoch);
    epoch_ = epoch;
  }
  const auto rest = std::span(order_).subspan(step % steps_per_epoch() * job_.sampler->batch);
  const auto rows = rest.first(std::min(rest.size(), job_.sampler->batch));
  return {rows.begin(), rows.end()};
}

std::vector<std::size_t> BatchPlan::owners(std::size_t step, std::size_t rows) const {
  std::vector<std::size_t> ranks;
  if (sampler_ && settings_.shards.empty()) {
    const std::size_t first = step % steps_per_epoch() * job_.sampler->batch;
    for (std::size_t i = 0; i < rows; ++i) ranks.push_back((first + i) % world_);
    return ranks;
  }
  for (std::size_t rank = 0; rank < world_; ++rank) {
    const std::size_t even = rows / world_ + (rank < rows % world_ ? 1 : 0);
    ranks.insert(ranks.end(), settings_.shards.empty() ? even : settings_.shards[rank], rank);
  }
  return ranks;
}

Rows BatchPlan::shard(std::size_t step, int rank) const {
  const Rows all = batch(step);
  const std::vector<std::size_t> ranks = owners(step, all.size());
  Rows mine;
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::size_t owner = ranks[i];
    while (!settings_.run_out.empty() && settings_.run_out[owner] <= step) {
      owner = (owner + 1) % world_;
    }
    if (owner == static_cast<std::size_t>(rank)) mine.push_back(all[i]);
  }
  return mine;
}

}  // namespace lockstep
