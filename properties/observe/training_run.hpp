#pragma once

#include "trainers/job/settings.hpp"
#include "trainers/model/optimizer.hpp"
#include "trainers/parallel/step_report.hpp"

namespace lockstep {

/// All that the ranks need in order to train.
struct TrainingRun {
  Job job{};
  Settings settings{};
  TrainingState start{};

  /// The ranks report their optimizer state at this interval of steps, and after `last_step`. With
  /// 0 they never do.
  std::size_t checkpoint_every = 0;
  std::size_t last_step = 0;
  bool timed = false;  ///< The ranks report no tensors, and nothing until the last step is done.
  std::uint64_t machine_seed = 0;  ///< For simulated GPUs.

  bool compresses_gradients() const {
    return settings.lossy && settings.lossy->covers(Collective::all_reduce, job.dtype, Op::sum);
  }
  bool reports_moments(std::size_t step) const {
    return checkpoint_every > 0 && ((step + 1) % checkpoint_every == 0 || step == last_step);
  }
};

}  // namespace lockstep
