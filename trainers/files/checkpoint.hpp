#pragma once

#include "trainers/model/optimizer.hpp"

namespace lockstep {

struct Checkpoint {
  TrainingState state{};
  std::vector<double> losses{};  ///< The loss of each step so far.
};

/// Writes one safetensors file, replacing any old one atomically. The file holds whole tensors, so
/// training can resume from it at any world size and with any strategy.
void write_checkpoint(const std::string& path, const Job& job, int world,
                      const Checkpoint& checkpoint);

/// Throws UsageError if the file is not a checkpoint of this job. It also throws if the sampler
/// pads or drops rows, and resuming at this world size would change the batches.
Checkpoint read_checkpoint(const std::string& path, const Job& job, int world);

/// Writes only the weights, under PyTorch's names.
void write_weights(const std::string& path, const Job& job, std::span<const double> weights);

}  // namespace lockstep
