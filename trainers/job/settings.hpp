#pragma once

#include "collectives/types/lossy.hpp"
#include "trainers/job/job.hpp"

// Settings describe how a job's work is distributed. Apart from `plain` weighting and
// compression, they do not change its result.
namespace lockstep {

enum class Strategy : std::uint8_t { ddp, zero1, zero2, fsdp };
/// `size` weights each rank by its number of loss terms (examples or tokens). `plain` takes the
/// mean of the ranks' means, which is correct only if all shards are the same size.
enum class Weighting : std::uint8_t { size, plain };

const Spellings& spellings(Strategy);
const Spellings& spellings(Weighting);

struct Settings {
  Strategy strategy = Strategy::ddp;
  std::size_t accumulate = 1;  ///< The number of micro-batches in a step.
  std::size_t bucket_bytes = 25 << 20;
  Weighting weighting = Weighting::size;
  /// How many rows of a full batch each rank gets. A shorter batch fills the shards in rank order.
  /// If this is empty, the shards are even.
  std::vector<std::size_t> shards{};
  /// For each rank, the step at which it runs out of data and the next rank takes over its rows. If
  /// this is empty, no rank runs out.
  std::vector<std::size_t> run_out{};
  /// For each rank, the seconds that it sleeps in each step to act as a straggler. May be empty.
  std::vector<double> delays{};

  bool overlap = true;  ///< Whether buckets are reduced while the backward pass continues.
  /// How the target compresses. If it does, it is given no sums but those of the gradients.
  std::optional<Lossy> lossy{};

  bool shards_optimizer() const { return strategy != Strategy::ddp; }
  bool shards_gradients() const { return strategy >= Strategy::zero2; }
  bool shards_weights() const { return strategy == Strategy::fsdp; }
  bool operator==(const Settings&) const = default;
};

}  // namespace lockstep
