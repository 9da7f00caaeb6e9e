#pragma once

#include "trainers/job/settings.hpp"
#include "trainers/model/model.hpp"

// A bucket is a group of consecutive parameters that share one buffer and are sent in one
// collective.
namespace lockstep {

constexpr std::size_t first_bucket_bytes = 1 << 20;

/// Groups parameters by DDP's rule, and returns the indices in each bucket. `bytes` gives their
/// sizes in the order in which their gradients become ready. A bucket closes once it reaches its
/// limit. The first bucket has a smaller limit, so that communication starts early.
std::vector<std::vector<std::size_t>> assign_buckets(std::span<const std::size_t> bytes,
                                                     std::size_t first_limit, std::size_t limit);

struct BucketLayout {
  std::size_t first_parameter;
  std::size_t end_parameter;
  std::size_t offset;  ///< Its first element's index among all the model's elements.
  std::size_t count;
  std::size_t padded;  ///< `count`, rounded up to a multiple of the world size if sharded.
};

/// Returns the buckets in the order of the backward pass, which is also the order in which every
/// rank starts their collectives. Under FSDP each layer is one bucket, so that it can be gathered
/// and freed on its own.
std::vector<BucketLayout> lay_out_buckets(const Job& job, const Model& model,
                                          const Settings& settings, int world);

}  // namespace lockstep
