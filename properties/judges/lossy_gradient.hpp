#pragma once

#include "properties/observe/training_run.hpp"
#include "properties/oracle/lossy_bound.hpp"
#include "trainers/model/single_process.hpp"

namespace lockstep {

/// Returns the range that compression allows for each element of one step's gradient.
///
/// The bound depends on what each rank sent, so `reference`, which must hold the step's weights,
/// computes each rank's part again. A rank's own figures may differ from those by `slack`. The
/// target divides the sum by `divisor`, and the trainer multiplies it back.
std::vector<LossyRange> compressed_gradient_ranges(const TrainingRun& run, SingleProcess& reference,
                                                   const std::vector<StepReport>& reports,
                                                   double loss_scale,
                                                   const std::vector<double>& slack,
                                                   std::size_t divisor);

}  // namespace lockstep
