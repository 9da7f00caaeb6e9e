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
  std::size_t positions = 1;  ///< The longest sequence of a token model. The rest are padded.
  std::uint64_t seed = 0;

  Job build() const;
  bool operator==(const SyntheticJob&) const = default;
};

/// What `lockstep train` runs when it is given no job.
SyntheticJob demonstration_job(ModelKind kind, std::uint64_t seed);

/// Uniform within 1 / sqrt(inputs), as PyTorch starts a linear layer.
std::vector<double> random_weights(const ModelSpec& model, std::uint64_t seed);

}  // namespace lockstep
