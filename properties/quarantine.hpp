#pragma once

#include "properties/trigger.hpp"

namespace lockstep {

/// Each hang or crash costs a launch. This learns where one fault strikes, so that the check can
/// set those cases aside and spend its time looking for other faults.
class Quarantine {
 public:
  void record(const Finding& finding, const Case& tried, const Symptom& symptom);
  /// `everywhere` is for when time has run out: all that has the trigger is then avoided.
  bool avoids(const Trigger& trigger, const Case& tried, bool everywhere) const;

 private:
  struct Strike {
    int band;
    bool strict_only;
    std::optional<Edge> edge;
  };

  std::vector<Strike> strikes_;
  std::set<int> worlds_;  ///< One strike at a world size brings all the others with it.
};

}  // namespace lockstep
