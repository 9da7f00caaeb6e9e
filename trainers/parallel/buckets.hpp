#pragma once

#include "trainers/job/settings.hpp"
#include "trainers/model/model.hpp"

// A bucket is a run of parameters that share one buffer and travel in one collective.
namespace lockstep {

constexpr std::size_t first_bucket_bytes = 1 << 20;

/// DDP's rule, for sizes in the order that gradients become ready: a bucket closes once it reaches
/// its limit. The first is small, so that communication starts early. Returns indices.
std::vector<std::vector<std::size_t>> assign_buckets(std::span<const std::size_t> bytes,
                                                     std::size_t first_limit, std::size_t limit);

struct BucketLayout {
  std::size_t first_parameter;
  std::size_t end_parameter;
  std::size_t offset;  ///< Among all the model's elements.
  std::size_t count;
  std::size_t padded;  ///< With a sharded strategy, a multiple of the world.
};

/// In the order of the backward pass, which is the order of their collectives on every rank.
/// Under FSDP each layer is a bucket, so that it can be gathered and freed alone.
std::vector<BucketLayout> lay_out_buckets(const Job& job, const Model& model,
                                          const Settings& settings, int world);

}  // namespace lockstep
