#pragma once

#include "collectives/support/json_field.hpp"
#include "trainers/job/job.hpp"

namespace lockstep {

constexpr std::size_t max_parameters = std::size_t{1} << 25;
constexpr std::size_t max_job_steps = 10'000'000;

/// Reads a job.json and its tensors. Throws a UsageError that names the field at fault.
Job read_job(const std::string& path);

// These read the parts of a job that also appear in saved cases.
DType read_precision(const JsonField& job);
ModelSpec read_model(const JsonField& job);
OptimizerSpec read_optimizer(const JsonField& job);
SamplerSpec read_sampler(const JsonField& job);

/// Returns the JSON fields that the four functions above read.
nlohmann::ordered_json job_fields(DType dtype, const ModelSpec& model,
                                  const OptimizerSpec& optimizer,
                                  const std::optional<SamplerSpec>& sampler);

}  // namespace lockstep
