#pragma once

#include "properties/finding.hpp"
#include "properties/lab.hpp"
#include "properties/scope.hpp"

namespace lockstep {

/// Tells shrinking which candidates belong to another finding.
struct Bounds {
  std::function<bool(const Case&)> avoided;
  std::function<bool(const Case&, const Symptom&)> explained;
};

struct Failure {
  Case tried;
  Symptom symptom;
  std::vector<Call> history;  ///< What its workers had run before it.
  bool hasty = false;         ///< A hang that is only suspected.
};

/// Confirms a failure on fresh workers, shrinks it and explains it, in about so many seconds.
/// Empty if it was only suspected and does not hold.
std::optional<Finding> investigate(Lab& lab, const Menu& menu, const Failure& failure,
                                   const Bounds& bounds, double seconds);

}  // namespace lockstep
