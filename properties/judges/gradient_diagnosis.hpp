#pragma once

#include "properties/judges/diagnosis.hpp"
#include "properties/observe/training_run.hpp"
#include "trainers/job/batch_plan.hpp"
#include "trainers/model/single_process.hpp"

// Names the classic mistake of data parallelism that would have given what the ranks reported.
namespace lockstep {

/// `reference` holds the weights that the step began with. The property is shard weighting where
/// the mistake is one of weighting.
std::pair<Property, Diagnosis> diagnose_gradient(const TrainingRun& run, const BatchPlan& plan,
                                                 SingleProcess& reference,
                                                 const std::vector<StepReport>& reports,
                                                 const Gradient& wanted,
                                                 std::span<const double> got);

/// For an element of `pieces` on which `rank` differs from rank 0.
Diagnosis diagnose_parting(const Job& job, const std::vector<StepReport>& reports, std::size_t rank,
                           std::size_t element, Pieces StepReport::*pieces);

/// For a weight that its gradient should have taken elsewhere.
Diagnosis diagnose_update(const Job& job, const std::vector<StepReport>& reports,
                          std::size_t element, bool unchanged);

}  // namespace lockstep
