#pragma once

#include <vector>

#include "collectives/support/names.hpp"
#include "collectives/support/stopwatch.hpp"

namespace lockstep {

/// One interval of a step, in seconds since the step began, by the host's clock.
struct Phase {
  enum class Kind : std::uint8_t { forward, backward, update, collective };

  Kind kind = Kind::forward;
  double start = 0;
  double end = 0;
};

inline const Spellings& spellings(Phase::Kind /*kind*/) {
  static const Spellings known{"phase", {"forward", "backward", "update", "collective"}};
  return known;
}

class Timeline {
 public:
  void add(Phase::Kind kind, const Stopwatch& began, const Stopwatch& ended = {}) {
    constexpr std::size_t max_phases = 500;
    if (phases_.size() < max_phases)
      phases_.push_back({kind, began.since(origin_), ended.since(origin_)});
  }

  const std::vector<Phase>& phases() const { return phases_; }

 private:
  Stopwatch origin_;
  std::vector<Phase> phases_;
};

}  // namespace lockstep
