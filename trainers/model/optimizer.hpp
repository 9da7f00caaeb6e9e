#pragma once

#include "trainers/model/model.hpp"

namespace lockstep {

/// Everything that is needed to resume training at any world size. The vectors follow the model's
/// order of parameters.
struct TrainingState {
  std::size_t step = 0;  ///< The next step to run.
  std::vector<double> weights{};
  std::vector<double> first_moment{};   ///< Empty if the optimizer keeps none.
  std::vector<double> second_moment{};  ///< Empty if the optimizer keeps none.
  /// How often each parameter has been updated. A step does not update a parameter that it did not
  /// use.
  std::vector<std::uint64_t> updates{};
};

TrainingState initial_state(const Job& job);

bool has_first_moment(const OptimizerSpec& optimizer);
bool has_second_moment(const OptimizerSpec& optimizer);

/// Returns the learning rate at `step`, which counts from 0, taking the warm-up into account.
double learning_rate(const OptimizerSpec& optimizer, std::size_t step);

/// Returns the factor by which clipping scales a gradient that has this norm.
double clip_scale(const OptimizerSpec& optimizer, double norm);

/// The optimizer's state for a range of elements: a whole model, or a rank's part of a bucket.
class Moments {
 public:
  Moments() = default;
  Moments(Device& device, const Job& job, std::size_t count);

  /// These return the moments of `count` elements starting at `offset`, or an empty tensor if the
  /// optimizer does not keep that moment.
  Tensor first(std::size_t offset, std::size_t count) const;
  Tensor second(std::size_t offset, std::size_t count) const;

 private:
  Storage first_;
  Storage second_;
};

}  // namespace lockstep
