#pragma once

#include <set>

#include "properties/case.hpp"
#include "properties/observation.hpp"

namespace lockstep {

/// What a target is held to.
struct Terms {
  Capabilities capabilities{};
  /// An algorithm whose busiest rank no rank may exceed in an all-reduce; or empty.
  std::string traffic_limit{};
};

struct Verdict {
  std::vector<Symptom> symptoms{};
  std::set<Property> checked{};
  std::set<Property> unchecked{};           ///< They apply to the case, but could not be judged.
  bool unsupported = false;                 ///< The target declined all of the case.
  std::vector<std::uint64_t> sent_bytes{};  ///< By rank, if observed.
  std::vector<Traffic> sent{};              ///< The same by peer, for a single large call.

  bool spoils() const;
};

/// A pure function of what the ranks saw. `explain` adds the costly parts of a diagnosis.
Verdict judge(const Case& tried, const Outcome& outcome, const Terms& terms, bool explain = false);

/// The part that training runs share: a stop, what ranks reported alone, and who declined.
Verdict judge_ending(const Outcome& outcome);

}  // namespace lockstep
