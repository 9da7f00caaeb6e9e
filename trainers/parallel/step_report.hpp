#pragma once

#include "trainers/parallel/replica_comm.hpp"

namespace lockstep {

/// Consecutive values, starting at `offset` among all the model's elements.
struct Piece {
  std::size_t offset = 0;
  std::vector<double> values{};
};

/// The parts of a vector that one rank holds: either all of it, or the rank's shards.
using Pieces = std::vector<Piece>;

/// How much a step reports. Each level includes the one before it.
enum class Detail { figures, tensors, moments };

/// What one rank did in one step.
struct StepReport {
  std::size_t step = 0;
  Rows rows{};
  double loss = 0;            ///< The loss over all ranks, before the update.
  double norm = 0;            ///< The gradient norm that clipping used, or 0 without clipping.
  Pieces starting_weights{};  ///< Reported only in a run's first step.
  Pieces gradient{};          ///< The reduced gradient, before clipping.
  Pieces weights{};           ///< The weights after the update.
  Pieces first_moment{};      ///< The moments are reported only with `Detail::moments`.
  Pieces second_moment{};
  std::vector<std::uint64_t> updates{};  ///< How often each parameter has been updated so far.
  Volume payload{};
  Volume bookkeeping{};
  std::size_t overlapped_buckets = 0;  ///< Buckets started before the backward pass ended.
  /// The bytes of weights, gradients and optimizer state that are held between steps.
  std::size_t resting_bytes = 0;
  std::size_t peak_weight_bytes = 0;
  double seconds = 0;
  double waiting_seconds = 0;
  std::vector<Phase> timeline{};
};

}  // namespace lockstep
