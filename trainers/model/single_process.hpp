#pragma once

#include "trainers/model/optimizer.hpp"

namespace lockstep {

struct Gradient {
  double loss = 0;
  std::vector<double> values{};      ///< In the model's order, before clipping.
  std::vector<double> magnitudes{};  ///< For each value, the sum of its terms' absolute values.
  std::vector<bool> used{};          ///< By parameter.
};

double norm_of(std::span<const double> values);

/// Training with no ranks, buckets or accumulation: what replicas are held to.
class SingleProcess {
 public:
  /// The job must outlive this.
  SingleProcess(const Job& job, const TrainingState& state,
                Arithmetic arithmetic = Arithmetic::native);

  /// Of the sum of the rows' loss terms times `scale`, at the present weights.
  Gradient gradient(std::span<const std::size_t> rows, double scale, bool with_magnitudes = false);
  /// Clips a gradient of the given norm and takes the optimizer's next step.
  void update(std::span<const double> gradient, const std::vector<bool>& used, double norm);
  /// Both of those, for the mean loss over the rows, which it returns.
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

/// 1 / terms; 0 if there are none, so that a batch of nothing but padding gives no NaN.
double mean_scale(double terms);

}  // namespace lockstep
