#pragma once

#include "trainers/job/sampler.hpp"
#include "trainers/job/settings.hpp"

namespace lockstep {

/// Decides which rows form each step's batch, and which rank works on each row.
class BatchPlan {
 public:
  /// Throws UsageError if the settings do not fit the job. Both arguments must outlive the plan.
  BatchPlan(const Job& job, const Settings& settings, int world);

  std::size_t steps() const;
  /// A job that lists its batches counts as a single epoch.
  std::size_t steps_per_epoch() const;
  std::size_t largest_batch() const;
  /// The most rows that one rank gets from a full batch, as long as no rank has run out of data.
  std::size_t largest_shard() const;

  Rows batch(std::size_t step) const;
  Rows shard(std::size_t step, int rank) const;

 private:
  /// Returns the rank that owns each position of the batch, ignoring `Settings::run_out`.
  std::vector<std::size_t> owners(std::size_t step, std::size_t rows) const;

  const Job& job_;
  const Settings& settings_;
  std::size_t world_;
  std::optional<Sampler> sampler_;
  mutable std::optional<std::size_t> epoch_;  ///< The epoch whose row order is cached in `order_`.
  mutable Rows order_;
};

/// Splits a shard into `parts` nearly equal parts and returns part `index`, which may be empty.
std::span<const std::size_t> micro_batch(const Rows& shard, std::size_t index, std::size_t parts);

}  // namespace lockstep
