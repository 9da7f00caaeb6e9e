#pragma once

#include "properties/scripts/one_process.hpp"
#include "properties/scripts/verdict.hpp"

namespace lockstep::script {

struct GradientVerdict {
  Check equivalence{"gradient-equivalence", Property::gradient_equivalence};
  Check weighting{"shard-weighting", Property::shard_weighting};
  /// The largest relative distance from one process, in the steps that agreed or were blamed.
  std::optional<double> error{};
};

/// Compares each step that the one process was ordered to run with that of the ranks, before
/// clipping and at the update.
GradientVerdict judge_gradients(const Ranks& ranks, const OneProcess& one);

}  // namespace lockstep::script
