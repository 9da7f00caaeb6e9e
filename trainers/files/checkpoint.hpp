#pragma once

#include "trainers/model/optimizer.hpp"

namespace lockstep {

struct Checkpoint {
  TrainingState state{};
  std::vector<double> losses{};  ///< Of the steps so far.
};

/// One safetensors file, replaced atomically. It holds whole tensors, so any world size and any
/// strategy can go on from it.
void write_checkpoint(const std::string& path, const Job& job, int world,
                      const Checkpoint& checkpoint);

/// Throws UsageError if the file is not a checkpoint of this job, or if the job's batches depend on
/// the world size, through padding or dropping, and that has changed them.
Checkpoint read_checkpoint(const std::string& path, const Job& job, int world);

/// The weights alone, under PyTorch's names.
void write_weights(const std::string& path, const Job& job, std::span<const double> weights);

}  // namespace lockstep
