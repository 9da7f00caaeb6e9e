#pragma once

#include <set>

#include "properties/cases/case.hpp"
#include "properties/observe/observation.hpp"

namespace lockstep {

/// What a target is held to.
struct Contract {
  Capabilities capabilities{};
  /// If this names an algorithm, no rank may send more in an all-reduce than its busiest rank does.
  std::string traffic_limit{};
  /// The trainer may be at fault. Otherwise it is the reference trainer, and what looks like one of
  /// its mistakes is the work of the target, so naming that mistake would be false.
  bool trainer_under_test = false;
};

/// The first wrong output of a case.
struct WrongOutput {
  int world_rank = 0;
  Mismatch mismatch{};
  AllowedError allowed_error{};  ///< What the output was held to.
};

/// The judgement on one case.
struct Verdict {
  std::vector<Symptom> symptoms{};
  std::set<Property> checked{};             ///< They were judged, by a test that could have failed.
  std::set<Property> unchecked{};           ///< They apply to the case, but could not be judged.
  bool unsupported = false;                 ///< The target declined all of the case.
  std::vector<std::uint64_t> sent_bytes{};  ///< Each rank's total, if it could be seen.
  std::vector<Traffic> sent{};              ///< The same for each peer, if it is one large call.
  std::set<std::size_t> declined{};  ///< The calls that some rank did not run, as unsupported.
  bool traffic_limit_checked = false;
  std::optional<WrongOutput> wrong{};
  sim::Report simulation{};         ///< What simulated GPUs saw, if the case ran on them.
  std::vector<ErrorSums> errors{};  ///< Of each call, if any of them is compressed.
  /// Says how the target showed that it takes no strided view, or no other communicator. The case
  /// is then unsupported, and its workers have been stopped.
  std::string declined_form{};
  std::optional<Pattern> pattern{};  ///< Of the last call, if every rank's could be seen.
  std::set<std::string> growing{};   ///< As in `Observation`, for all ranks.
  Behaviour behaviour{};

  bool needs_restart() const;
  /// Returns the symptom that is `alike` to this one, or null if there is none.
  const Symptom* find(const Symptom& kind) const;
  const Symptom* hang() const;
};

/// Makes every symptom a warning.
void make_warnings(std::vector<Symptom>& symptoms);

/// This is a pure function of what the ranks saw. It leaves a wrong value undiagnosed, since
/// diagnosis.hpp may need more runs for that.
Verdict judge(const Case& tried, const Outcome& outcome, const Contract& contract);

/// Judges how a case or a training run ended: whether it was stopped, which symptoms the ranks
/// reported themselves, and whether they agree on what is unsupported.
Verdict judge_ending(const Outcome& outcome, const std::vector<Call>& calls = {});

}  // namespace lockstep
