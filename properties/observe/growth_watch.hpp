#pragma once

#include "collectives/core/communicator.hpp"
#include "properties/symptoms/symptom.hpp"

namespace lockstep {

/// A cache may grow for a few calls, so it takes this many in a row to show a leak.
constexpr std::size_t min_calls_to_show_a_leak = 64;
/// The backend watches the target closely for this many repetitions of a call.
constexpr std::size_t max_watched_repetitions = 300;

/// Follows the resources that grow with every repetition of one call.
class GrowthWatch {
 public:
  /// Takes what one repetition has added. The first repetition starts the watch again.
  void add(std::size_t repetition, const std::vector<Growth>& growth);

  std::vector<std::string> growing() const;
  /// Returns a warning for each resource that has grown for long enough.
  std::vector<Symptom> leaks() const;

 private:
  std::vector<Growth> totals_;
  std::size_t calls_ = 0;
};

}  // namespace lockstep
