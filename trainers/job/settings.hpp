#pragma once

#include "trainers/job/job.hpp"

// Settings say how a job's work is shared out. All but `plain` weighting leave its result alone.
namespace lockstep {

enum class Strategy : std::uint8_t { ddp, zero1, zero2, fsdp };
/// `size` weights each rank by its loss terms: examples, or tokens. `plain` is the mean of the
/// ranks' means, which is right only when all shards are equal.
enum class Weighting : std::uint8_t { size, plain };

const Spellings& spellings(Strategy);
const Spellings& spellings(Weighting);

struct Settings {
  Strategy strategy = Strategy::ddp;
  std::size_t accumulate = 1;  ///< Micro-batches in a step.
  std::size_t bucket_bytes = 25 << 20;
  Weighting weighting = Weighting::size;
  /// By rank, its rows in a full batch. A shorter batch fills them in order. Empty for even shards.
  std::vector<std::size_t> shards{};
  /// By rank, the step from which it has no data, and the next rank takes its rows. May be empty.
  std::vector<std::size_t> run_out{};
  /// By rank, seconds of sleep in each step, to make a straggler. May be empty.
  std::vector<double> delays{};

  bool overlap = true;  ///< Buckets are reduced while the backward pass goes on.

  bool shards_optimizer() const { return strategy != Strategy::ddp; }
  bool shards_gradients() const { return strategy >= Strategy::zero2; }
  bool shards_weights() const { return strategy == Strategy::fsdp; }
  bool operator==(const Settings&) const = default;
};

}  // namespace lockstep
