#pragma once

#include <set>

#include "properties/cases/case.hpp"
#include "properties/observe/observation.hpp"

namespace lockstep {

/// What a target is held to.
struct Contract {
  Capabilities capabilities{};
  /// An algorithm whose busiest rank no rank may exceed in an all-reduce; or empty.
  std::string traffic_limit{};
};

/// The first wrong output of a case.
struct WrongOutput {
  int world_rank = 0;
  Mismatch mismatch{};
};

struct Verdict {
  std::vector<Symptom> symptoms{};
  std::set<Property> checked{};             ///< They were judged, by a test that could have failed.
  std::set<Property> unchecked{};           ///< They apply to the case, but could not be judged.
  bool unsupported = false;                 ///< The target declined all of the case.
  std::vector<std::uint64_t> sent_bytes{};  ///< By rank, if observed.
  std::vector<Traffic> sent{};              ///< The same by peer, for a single large call.
  std::set<std::size_t> declined{};  ///< The calls that some rank did not run, as unsupported.
  bool traffic_limit_checked = false;
  std::optional<WrongOutput> wrong{};

  bool needs_restart() const;
  /// Null if there is no symptom of that kind.
  const Symptom* find(const Symptom& kind) const;
  const Symptom* hang() const;
};

/// A pure function of what the ranks saw. It names no cause of a wrong value: see diagnosis.hpp.
Verdict judge(const Case& tried, const Outcome& outcome, const Contract& contract);

/// The part that training runs share: a stop, what ranks reported alone, and who declined.
Verdict judge_ending(const Outcome& outcome, const std::vector<Call>& calls = {});

}  // namespace lockstep
