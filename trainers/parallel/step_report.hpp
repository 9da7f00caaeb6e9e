#pragma once

#include "trainers/parallel/links.hpp"

namespace lockstep {

/// A run of values, placed among all the model's elements.
struct Piece {
  std::size_t offset = 0;
  std::vector<double> values{};
};

/// What a rank holds of a vector: all of it, or its shards.
using Pieces = std::vector<Piece>;

/// How much a step reports. Each includes the one before.
enum class Detail { figures, tensors, moments };

/// What one rank did in one step.
struct StepReport {
  std::size_t step = 0;
  Rows rows{};
  double loss = 0;            ///< Global, before the update.
  double norm = 0;            ///< That clipping used; 0 with no clipping.
  Pieces starting_weights{};  ///< Only in a run's first step.
  Pieces gradient{};          ///< Reduced, before clipping.
  Pieces weights{};           ///< After the update.
  Pieces first_moment{};      ///< Only when asked for.
  Pieces second_moment{};
  std::vector<std::uint64_t> updates{};  ///< By parameter, so far.
  Volume payload{};
  Volume bookkeeping{};
  std::size_t overlapped_buckets = 0;  ///< Started while the backward pass still had work.
  std::size_t resting_bytes = 0;       ///< Of weights, gradients and optimizer state.
  std::size_t peak_weight_bytes = 0;
  double seconds = 0;
  double waiting_seconds = 0;
  std::vector<Phase> timeline{};
};

}  // namespace lockstep
