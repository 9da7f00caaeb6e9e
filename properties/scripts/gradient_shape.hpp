#pragma once

#include "properties/scripts/step_view.hpp"
#include "properties/scripts/verdict.hpp"

// A gradient may differ from that of one process in a right script too: one ReLU that rounding
// tips over is enough. So a difference is blamed only if it has a shape that chance cannot give.
namespace lockstep::script {

struct Disagreement {
  const StepView& view;
  Vector got;
  Vector wanted;
  /// The gradient of one process as its backward passes left it, before the script changed it.
  Vector raw;
  double error;      ///< The distance between `got` and `wanted`, as a share of the latter.
  double tolerance;  ///< The most that rounding explains.
  /// They agreed before clipping, so the ranks and the one process did compute the same.
  bool agreed_before = false;
  /// The script may be meant to change the gradient at random, or to compress it.
  bool may_be_noisy = false;
};

/// Returns the mistake that explains the disagreement, if it has a shape. The caller puts the step
/// before its message.
std::optional<Mistake> explain_disagreement(const Disagreement& seen);

}  // namespace lockstep::script
