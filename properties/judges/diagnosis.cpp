#include "properties/judges/diagnosis.hpp"

#include <map>

#include <fmt/core.h>

#include "properties/judges/codec_diagnosis.hpp"
#include "properties/judges/format_fit.hpp"
#include "properties/judges/hypotheses.hpp"

namespace lockstep {
namespace {

/// A cause is stated only if a wrong hypothesis would fit as well less than once in 2^14 times.
constexpr double bits_of_proof = 14;
constexpr int max_reruns = 300;
constexpr int max_failing_reruns = 30;
/// Where several mistakes fit, so many more failures get the chance to tell them apart.
constexpr int failing_reruns_among_rivals = 8;

bool is_proved(const Hypothesis& hypothesis) {
  return hypothesis.evidence - hypothesis.rivals >= bits_of_proof;
}

/// Keeps the hypotheses that are in both lists, and adds up their evidence.
void intersect(std::vector<Hypothesis>& hypotheses, const std::vector<Hypothesis>& others) {
  std::map<std::string, double> evidence;
  for (const Hypothesis& other : others) evidence[other.diagnosis.explanation] = other.evidence;
  std::erase_if(hypotheses, [&](const Hypothesis& hypothesis) {
    return !evidence.contains(hypothesis.diagnosis.explanation);
  });
  for (Hypothesis& hypothesis : hypotheses)
    hypothesis.evidence += evidence[hypothesis.diagnosis.explanation];
}

/// Only failures at the same place are compared, since one fault can look different elsewhere. For
/// example, each rank may lack the input of a different peer.
bool at_same_place(const WrongOutput& a, const WrongOutput& b) {
  return a.world_rank == b.world_rank && a.mismatch.moment == b.mismatch.moment &&
         a.mismatch.samples[0].element == b.mismatch.samples[0].element;
}

/// The output is filled with a huge value before the call. A target that adds to it leaves it
/// unchanged, as if it had never written there. This looks for inputs, such as infinities, that
/// would have changed it, and returns whether it is unchanged even then.
bool stays_unwritten(Case tried, const WrongOutput& wrong, const Rerun& rerun) {
  if (!could_absorb_inputs(tried, wrong)) return true;
  for (int reruns = 0; reruns < max_reruns; ++reruns) {
    for (Call& call : tried.calls) {
      call.family = Family::special;
      call.seed += tried.executions();
    }
    const std::optional<WrongOutput> again = rerun(tried);
    if (!again || !at_same_place(*again, wrong)) continue;
    if (!is_unwritten(tried, *again)) return false;
    if (!could_absorb_inputs(tried, *again)) return true;
  }
  return false;
}

Diagnosis diagnose(const Case& tried, const WrongOutput& wrong, const Rerun& rerun) {
  std::vector<Hypothesis> hypotheses = find_hypotheses(tried, wrong);
  const bool reruns_are_cheap =
      rerun && tried.executions() <= 64 && tried.executions() * tried.bytes() <= 1 << 20;
  const Call& call = tried.calls[wrong.mismatch.moment.call];
  if (reruns_are_cheap && !call.is_lossy() && is_unwritten(tried, wrong) &&
      !stays_unwritten(tried, wrong, rerun))
    return {Cause::wrong_value, ""};

  Case other = tried;
  int failing = 0;
  for (int reruns = 0; reruns_are_cheap && reruns < max_reruns && failing < max_failing_reruns;
       ++reruns) {
    const bool has_no_rival = hypotheses.size() == 1 || failing >= failing_reruns_among_rivals;
    if (hypotheses.empty() || (is_proved(hypotheses[0]) && has_no_rival)) break;
    // A multiple of the world leaves the same rank dominating a compressed call.
    const auto seeds =
        tried.executions() * static_cast<std::size_t>(call.is_lossy() ? tried.ranks : 1);
    for (Call& each : other.calls) each.seed += seeds;
    const std::optional<WrongOutput> again = rerun(other);
    if (!again || !at_same_place(*again, wrong)) continue;
    ++failing;
    intersect(hypotheses, find_hypotheses(other, *again));
  }
  // While a likelier mistake is neither proved nor ruled out, no other is named in its place.
  if (!hypotheses.empty() && is_proved(hypotheses[0])) return hypotheses[0].diagnosis;
  const bool special = call.family == Family::special || call.family == Family::nonfinite;
  return {special ? Cause::special_value : Cause::wrong_value, ""};
}

}  // namespace

void explain_wrong_value(const Case& tried, Verdict& verdict, const Rerun& rerun,
                         const Probe& probe) {
  if (probe) add_working_range(tried, verdict, probe);
  if (!verdict.wrong) return;
  const WrongOutput& wrong = *verdict.wrong;
  const Call& call = tried.calls[wrong.mismatch.moment.call];
  Diagnosis diagnosis = diagnose(tried, wrong, rerun);
  std::optional<Lossy> fit;
  if (probe && info_of(diagnosis.cause).generic && call.is_lossy())
    diagnosis = diagnose_codec(tried, wrong, probe).value_or(diagnosis);
  // A coarser format would only hide a wrong gain.
  if (probe && !is_unwritten(tried, wrong) && diagnosis.cause != Cause::wrong_gain)
    fit = fitting_format(tried.ranks, call, probe);
  if (fit && call.is_lossy() && info_of(diagnosis.cause).generic)
    diagnosis = {Cause::lost_precision,
                 fmt::format("it loses more than {} allows", describe(*call.lossy))};
  for (Symptom& symptom : verdict.symptoms) {
    if (!symptom.is_wrong_value()) continue;
    symptom.cause = diagnosis.cause;
    if (!diagnosis.explanation.empty()) symptom.message += ": " + diagnosis.explanation;
    if (fit) {
      symptom.notes.push_back(describe_fit(*fit));
    } else if (call.lossy && !call.is_lossy()) {
      symptom.notes.emplace_back(
          "--lossy does not cover this call: it is for sums and averages of floating-point types "
          "that differ from the wire's");
    }
  }
}

}  // namespace lockstep
