#include "trainers/model/single_process.hpp"

#include <cmath>

namespace lockstep {

double norm_of(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum);
}

double mean_scale(double terms) { return terms == 0 ? 0 : 1 / terms; }

SingleProcess::SingleProcess(const Job& job, const TrainingState& state, Arithmetic arithmetic)
    : job_(job),
      model_(job.model),
      device_(make_host_device(arithmetic)),
      moments_(*device_, job, model_.count),
      updates_(state.updates),
      step_(state.step) {
  set_weights(state.weights);
  device_->upload(moments_.first(0, model_.count), state.first_moment);
  device_->upload(moments_.second(0, model_.count), state.second_moment);
}

Gradient SingleProcess::gradient(std::span<const std::size_t> rows, double scale,
                                 bool with_magnitudes) {
  const Storage values = zeros();
  const Storage magnitudes = with_magnitudes ? zeros() : Storage();
  const auto weights = model_.views(*weights_);
  const auto value_views = model_.views(*values);
  const auto magnitude_views = with_magnitudes ? model_.views(*magnitudes) : std::vector<Tensor>();

  Pass pass(*device_, job_, model_, rows);
  for (std::size_t layer = 0; layer < model_.layers.size(); ++layer) pass.forward(layer, weights);
  Gradient result{.loss = pass.loss(scale)};
  for (std::size_t layer = model_.layers.size(); layer-- > 0;) {
    pass.backward(layer, weights, value_views, magnitude_views);
  }

  result.values = device_->download(*values);
  result.magnitudes = device_->download(*magnitudes);
  for (const Parameter& parameter : model_.parameters)
    result.used.push_back(pass.uses(parameter.layer));
  return result;
}

void SingleProcess::update(std::span<const double> gradient, const std::vector<bool>& used,
                           double norm) {
  const Storage values = zeros();
  device_->upload(*values, gradient);
  for (std::size_t i = 0; i < model_.parameters.size(); ++i) {
    if (!used[i]) continue;
    const std::size_t offset = model_.parameters[i].offset;
    const std::size_t count = model_.parameters[i].count();
    device_->update(job_.optimizer, {weights_->part(offset, count), values->part(offset, count),
                                     moments_.first(offset, count), moments_.second(offset, count),
                                     learning_rate(job_.optimizer, step_),
                                     clip_scale(job_.optimizer, norm), ++updates_[i]});
  }
  ++step_;
}

double SingleProcess::step(std::span<const std::size_t> rows) {
  const Gradient result = gradient(rows, mean_scale(static_cast<double>(job_.terms(rows))));
  update(result.values, result.used, norm_of(result.values));
  return result.loss;
}

}  // namespace lockstep
