#pragma once

#include "properties/judges/diagnosis.hpp"
#include "properties/observe/training_run.hpp"
#include "trainers/job/batch_plan.hpp"
#include "trainers/model/single_process.hpp"

// Names the classic mistake of data parallelism that would have given what the ranks reported.
namespace lockstep {

/// Explains a wrong gradient. `reference` must hold the weights that the step began with.
Diagnosis diagnose_gradient(const TrainingRun& run, bool trainer_under_test, const BatchPlan& plan,
                            SingleProcess& reference, const std::vector<StepReport>& reports,
                            const Gradient& wanted, std::span<const double> got);

/// Explains why `rank` differs from rank 0 in one element of `pieces`.
Diagnosis diagnose_differing_ranks(const Job& job, const std::vector<StepReport>& reports,
                                   std::size_t rank, std::size_t element,
                                   Pieces StepReport::*pieces);

/// Explains a weight that is not what the optimizer should have made of its gradient.
Diagnosis diagnose_update(const Job& job, const std::vector<StepReport>& reports,
                          std::size_t element, bool unchanged);

}  // namespace lockstep
