#pragma once

#include "trainers/job/job.hpp"

namespace lockstep {

/// A job whose data and weights come from a seed.
struct SyntheticJob {
  DType dtype = DType::f64;
  ModelSpec model{.widths = {1, 1}};
  OptimizerSpec optimizer{};
  SamplerSpec sampler{};
  std::size_t rows = 1;
  std::size_t positions = 1;  ///< A token model's longest sequence. Shorter ones are padded.
  std::uint64_t seed = 0;

  Job build() const;
  bool operator==(const SyntheticJob&) const = default;
};

/// Returns the job that `lockstep train` runs when it is given none.
SyntheticJob demonstration_job(ModelKind kind, std::uint64_t seed);

/// Draws weights uniformly within +-1 / sqrt(inputs), which is how PyTorch initialises a linear
/// layer.
std::vector<double> random_weights(const ModelSpec& model, std::uint64_t seed);

}  // namespace lockstep
