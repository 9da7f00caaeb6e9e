#pragma once

#include "trainers/model/model.hpp"

namespace lockstep {

/// All that is needed to go on training, at any world size. Vectors are in the model's order.
struct TrainingState {
  std::size_t step = 0;  ///< The next one.
  std::vector<double> weights{};
  std::vector<double> first_moment{};    ///< Empty if the optimizer keeps none.
  std::vector<double> second_moment{};   ///< Likewise.
  std::vector<std::uint64_t> updates{};  ///< By parameter. An unused parameter is not updated.
};

TrainingState initial_state(const Job& job);

bool has_first_moment(const OptimizerSpec& optimizer);
bool has_second_moment(const OptimizerSpec& optimizer);

/// With its warm-up; `step` counts from 0.
double learning_rate(const OptimizerSpec& optimizer, std::size_t step);

/// What clipping multiplies a gradient of this norm by.
double clip_scale(const OptimizerSpec& optimizer, double norm);

/// The optimizer's state for a run of elements: all of a model, or a rank's part of a bucket.
class Moments {
 public:
  Moments() = default;
  Moments(Device& device, const Job& job, std::size_t count);

  /// The parts for `count` elements from `offset`; empty where the optimizer keeps none.
  Tensor first(std::size_t offset, std::size_t count) const;
  Tensor second(std::size_t offset, std::size_t count) const;

 private:
  Storage first_;
  Storage second_;
};

}  // namespace lockstep
