#pragma once

#include "trainers/model/optimizer.hpp"

namespace lockstep {

struct Gradient {
  double loss = 0;
  std::vector<double> values{};      ///< In the model's order, before clipping.
  std::vector<double> magnitudes{};  ///< For each value, the sum of its terms' absolute values.
  std::vector<bool> used{};          ///< Whether each parameter was used.
};

double norm_of(std::span<const double> values);

/// Trains in one process, with no buckets or accumulation. Replicas are compared against it.
class SingleProcess {
 public:
  /// The job must outlive this object.
  SingleProcess(const Job& job, const TrainingState& state,
                Arithmetic arithmetic = Arithmetic::native);

  /// Returns the gradient, at the current weights, of `scale` times the sum of the rows' loss
  /// terms.
  Gradient gradient(std::span<const std::size_t> rows, double scale, bool with_magnitudes = false);
  /// Clips a gradient of the given norm and takes the optimizer's next step.
  void update(std::span<const double> gradient, const std::vector<bool>& used, double norm);
  /// Runs `gradient` and `update` for the mean loss over the rows, and returns that loss.
  double step(std::span<const std::size_t> rows);

  std::vector<double> weights() const { return device_->download(*weights_); }
  void set_weights(std::span<const double> weights) { device_->upload(*weights_, weights); }

 private:
  Storage zeros() { return device_->zeros(job_.compute_dtype(), 1, model_.count); }

  const Job& job_;
  Model model_;
  std::unique_ptr<Device> device_;
  Storage weights_ = zeros();
  Moments moments_;
  std::vector<std::uint64_t> updates_;
  std::size_t step_;
};

/// Returns 1 / terms, or 0 if there are no terms, so that a batch of only padding gives no NaN.
double mean_scale(double terms);

}  // namespace lockstep
