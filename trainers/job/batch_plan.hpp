#pragma once

#include "trainers/job/sampler.hpp"
#include "trainers/job/settings.hpp"

namespace lockstep {

/// Which rows make each step, and which rank works on each of them.
class BatchPlan {
 public:
  /// Throws UsageError if the settings do not fit the job. Both must outlive this.
  BatchPlan(const Job& job, const Settings& settings, int world);

  std::size_t steps() const;
  /// All of them, if the job lists its batches.
  std::size_t steps_per_epoch() const;
  std::size_t largest_batch() const;
  /// Of a full batch, while no rank has run out of data.
  std::size_t largest_shard() const;

  Rows batch(std::size_t step) const;
  Rows shard(std::size_t step, int rank) const;

 private:
  /// The rank that a position of the batch falls to, before any has run out of data.
  std::vector<std::size_t> owners(std::size_t step, std::size_t rows) const;

  const Job& job_;
  const Settings& settings_;
  std::size_t world_;
  std::optional<Sampler> sampler_;
  mutable std::optional<std::size_t> epoch_;  ///< Whose order `order_` holds.
  mutable Rows order_;
};

/// Part `index` of `parts` near-equal ones. Some may be empty.
std::span<const std::size_t> micro_batch(const Rows& shard, std::size_t index, std::size_t parts);

}  // namespace lockstep
