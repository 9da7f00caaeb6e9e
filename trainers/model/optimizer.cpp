#include "trainers/model/optimizer.hpp"

namespace lockstep {

bool has_second_moment(const OptimizerSpec& optimizer) {
  return optimizer.kind != OptimizerKind::sgd;
}

bool has_first_moment(const OptimizerSpec& optimizer) {
  return has_second_moment(optimizer) || optimizer.momentum != 0;
}

TrainingState initial_state(const Job& job) {
  const std::size_t count = job.weights.size();
  return {.weights = job.weights,
          .first_moment = std::vector<double>(has_first_moment(job.optimizer) ? count : 0),
          .second_moment = std::vector<double>(has_second_moment(job.optimizer) ? count : 0),
          .updates = std::vector<std::uint64_t>(Model(job.model).parameters.size())};
}

double learning_rate(const OptimizerSpec& optimizer, std::size_t step) {
  if (step + 1 >= optimizer.warmup_steps) return optimizer.lr;
  return optimizer.lr *
         (static_cast<double>(step + 1) / static_cast<double>(optimizer.warmup_steps));
}

double clip_scale(const OptimizerSpec& optimizer, double norm) {
  constexpr double pytorch_epsilon = 1e-6;
  return optimizer.clip_norm > 0 ? std::min(optimizer.clip_norm / (norm + pytorch_epsilon), 1.0)
                                 : 1;
}

Moments::Moments(Device& device, const Job& job, std::size_t count) {
  if (has_first_moment(job.optimizer)) first_ = device.zeros(job.compute_dtype(), 1, count);
  if (has_second_moment(job.optimizer)) second_ = device.zeros(job.compute_dtype(), 1, count);
}

Tensor Moments::first(std::size_t offset, std::size_t count) const {
  return first_ ? first_->part(offset, count) : Tensor{};
}

Tensor Moments::second(std::size_t offset, std::size_t count) const {
  return second_ ? second_->part(offset, count) : Tensor{};
}

}  // namespace lockstep
