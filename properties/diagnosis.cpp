#include "properties/diagnosis.hpp"

#include <map>

#include "properties/suspects.hpp"

namespace lockstep {
namespace {

/// A cause is stated if an innocent one would fit so well less than once in 2^14 times.
constexpr double bits_of_proof = 14;
constexpr std::uint64_t most_reruns = 300;
constexpr int most_failing_reruns = 30;

bool is_proved(const Suspect& suspect) {
  return suspect.evidence - suspect.rivals >= bits_of_proof;
}

/// Keeps those that are in both, with the evidence of both.
void intersect(std::vector<Suspect>& suspects, const std::vector<Suspect>& others) {
  std::map<std::string, double> evidence;
  for (const Suspect& other : others) evidence[other.diagnosis.explanation] = other.evidence;
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return !evidence.contains(suspect.diagnosis.explanation);
  });
  for (Suspect& suspect : suspects) suspect.evidence += evidence[suspect.diagnosis.explanation];
}

/// Elsewhere, one fault may show as another mistake: each rank misses another's input, say.
bool at_same_place(const WrongOutput& a, const WrongOutput& b) {
  return a.world_rank == b.world_rank && a.mismatch.moment == b.mismatch.moment &&
         a.mismatch.samples[0].element == b.mismatch.samples[0].element;
}

Diagnosis diagnose(const Case& tried, const WrongOutput& wrong, const Rerun& rerun) {
  std::vector<Suspect> suspects = find_suspects(tried, wrong);
  const bool is_small = tried.executions() * tried.bytes() <= 1 << 20;
  Case other = tried;
  int failing = 0;
  for (std::uint64_t reruns = 0;
       rerun && is_small && reruns < most_reruns && failing < most_failing_reruns; ++reruns) {
    if (suspects.empty() || is_proved(suspects[0])) break;
    for (Call& call : other.calls) call.seed += tried.executions();
    const std::optional<WrongOutput> again = rerun(other);
    if (!again || !at_same_place(*again, wrong)) continue;
    ++failing;
    intersect(suspects, find_suspects(other, *again));
  }
  const auto proved = std::find_if(suspects.begin(), suspects.end(), is_proved);
  if (proved != suspects.end()) return proved->diagnosis;
  const bool special = tried.calls[wrong.mismatch.moment.call].family == Family::special;
  return {special ? "special-value" : unknown_cause, ""};
}

}  // namespace

void explain_wrong_value(const Case& tried, Verdict& verdict, const Rerun& rerun) {
  if (!verdict.wrong) return;
  const Diagnosis diagnosis = diagnose(tried, *verdict.wrong, rerun);
  for (Symptom& symptom : verdict.symptoms) {
    if (!symptom.is_wrong_value()) continue;
    symptom.cause = diagnosis.cause;
    if (!diagnosis.explanation.empty()) symptom.message += ": " + diagnosis.explanation;
  }
}

}  // namespace lockstep
