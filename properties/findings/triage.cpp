#include "properties/findings/triage.hpp"

#include "properties/cases/training_calls.hpp"

namespace lockstep {

Triage::Triage(CaseRunner& runner, FindingSet& findings, CompletedCalls& completed)
    : runner_(runner),
      findings_(findings),
      completed_(completed),
      support_(runner.runner().capabilities()) {}

/// Once the check has failed and one hang has been waited out in this world, further hangs of that
/// finding are given less time. Hangs in any two worlds are enough too, and for a slow target one
/// is.
Verdict Triage::run(const Case& tried, const SupportedCases& supported) {
  const bool has_hung = worlds_with_hangs_.contains(tried.ranks) ||
                        worlds_with_hangs_.size() >= (supported.capabilities().slow ? 1U : 2U);
  const bool short_timeout = findings_.has_failed() && has_hung;
  Verdict verdict = runner_.run(tried, {.short_timeout = short_timeout});
  if (short_timeout && verdict.hang() != nullptr &&
      !findings_.explains_hang(tried, *verdict.hang(), supported))
    verdict = runner_.run(tried, {});
  if (verdict.hang() != nullptr) worlds_with_hangs_.insert(tried.ranks);
  return verdict;
}

void Triage::file(const Case& tried, Verdict& verdict, const SupportedCases& supported) {
  if (tried.training && !runner_.runner().trainer_under_test()) {
    file_training(tried, verdict, supported);
  } else {
    file_calls(tried, verdict, supported);
  }
}

std::vector<Finding*> Triage::file_calls(const Case& tried, Verdict& verdict,
                                         const SupportedCases& supported) {
  note_completed(tried, verdict);
  const auto changed = support_.note(tried, verdict);
  if (verdict.symptoms.empty() && !changed) return {};
  const std::vector<Call> history = runner_.history();
  std::vector<Finding*> findings;
  for (const Symptom& symptom : verdict.symptoms)
    findings.push_back(&findings_.file({tried, symptom, history}, supported));
  if (changed) {
    findings.push_back(&findings_.file({changed->first, changed->second, history}, supported));
    verdict.symptoms.push_back(changed->second);
    verdict.unsupported = false;
  }
  return findings;
}

/// The reference trainer is right, so a failed run points at the target. The run's calls are tried
/// without the trainer, and if they fail too, that simpler failure becomes the finding.
void Triage::file_training(const Case& tried, const Verdict& verdict,
                           const SupportedCases& supported) {
  note_completed(tried, verdict);
  if (verdict.symptoms.empty() && !verdict.unsupported) return;
  Case calls = plain_calls_of_training(tried, supported.capabilities());
  std::erase_if(calls.calls, [&](const Call& call) { return !supported.offers(call); });
  Verdict alone = calls.calls.empty() ? Verdict{} : run(calls, supported);
  const std::vector<Finding*> findings = file_calls(calls, alone, supported);
  for (const Symptom& symptom : verdict.symptoms) {
    const auto origin =
        std::find_if(alone.symptoms.begin(), alone.symptoms.end(), [&](const Symptom& first) {
          return can_lead_to(first, symptom, {tried, symptom});
        });
    if (origin == alone.symptoms.end() || symptom.maybe_external) {
      findings_.file({tried, symptom}, supported);
    } else {
      findings_.file_consequence(
          *findings[static_cast<std::size_t>(origin - alone.symptoms.begin())], tried, symptom);
    }
  }
}

void Triage::note_completed(const Case& tried, const Verdict& verdict) {
  if (verdict.needs_restart() || verdict.unsupported || !verdict.declined.empty()) return;
  std::set<Property> held = verdict.checked;
  for (const Symptom& symptom : verdict.symptoms) held.erase(symptom.property);
  for (const CallProfile& call : CallProfile::all_of(tried)) {
    std::set<Property>& always_held = completed_.try_emplace(call, held).first->second;
    std::erase_if(always_held, [&](Property property) { return !held.contains(property); });
  }
}

}  // namespace lockstep
