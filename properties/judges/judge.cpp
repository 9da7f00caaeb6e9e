#include "properties/judges/judge.hpp"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "properties/cases/call_profile.hpp"
#include "properties/judges/hypotheses.hpp"
#include "properties/judges/lossy_judge.hpp"
#include "properties/judges/simulation_judge.hpp"
#include "properties/judges/stop_symptom.hpp"
#include "properties/judges/traffic_judge.hpp"
#include "properties/oracle/mpi_values.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

std::string name_moment(const Case& tried, Moment moment) {
  std::string words = tried.calls.size() > 1 ? fmt::format("call {}, ", moment.call + 1) : "";
  if (tried.calls[moment.call].repeat > 1)
    words += fmt::format("repetition {}, ", with_commas(moment.repetition + 1));
  return words;
}

std::string inputs_note(const Call& call, const OutputCheck& check, std::size_t element) {
  constexpr std::size_t max_shown = 8;
  std::vector<std::string> values;
  for (const Bits bits : check.inputs().column(check.source_index(element))) {
    if (values.size() > max_shown) break;
    values.push_back(values.size() < max_shown ? format_value(call.type, call.op, bits) : "...");
  }
  return "inputs by rank: " + joined(values);
}

/// Says why a value that the oracle only tolerates is dangerous.
Diagnosis explain_tolerated(const Call& call, const Expectation& expected, Bits got) {
  if (!is_float(call.type.dtype))
    return {Cause::overflow, "the integer overflowed, and did not wrap"};
  if (call.is_lossy() && !std::isfinite(expected.ideal())) {
    return {
        Cause::lost_nan,
        "a NaN or an infinity became an ordinary number, so a diverging run would go unnoticed"};
  }
  if (call.is_lossy() && !std::isfinite(FloatFormat(call.type.dtype).value(got))) {
    return {Cause::overflow,
            fmt::format("it overflowed, though the mean fits in {}; dividing each input before it "
                        "is cast or added keeps it finite",
                        name_of(call.lossy->format))};
  }
  return {Cause::flushed_subnormal, "a subnormal was flushed to zero"};
}

class Judge {
 public:
  Judge(const Case& tried, const Outcome& outcome, const Contract& contract, Verdict& verdict)
      : case_(tried), outcome_(outcome), capabilities_(contract.capabilities), verdict_(verdict) {}

  /// A wrong value would explain ranks that differ, and those would explain calls that differ. So
  /// only the first of the three is reported.
  void judge_values() {
    verdict_.checked.insert(Property::memory);
    const bool bounded = std::any_of(outcome_.ranks.begin(), outcome_.ranks.end(),
                                     [](const auto& rank) { return rank->bounded; });
    if (case_.bytes() > 0)
      (bounded ? verdict_.checked : verdict_.unchecked).insert(Property::result);
    auto symptom = first_mismatch(&Observation::wrong);
    if (!symptom) symptom = first_mismatch(&Observation::tolerated);
    const bool has_wrong_value = symptom && symptom->severity == Severity::violation;
    // An overflow that does not wrap may also leave the ranks with different values. Its warning
    // covers that.
    const bool has_overflow =
        symptom && symptom->cause == Cause::overflow && !call_at(case_, *symptom).is_lossy();
    if (!has_wrong_value && !has_overflow) {
      if (auto differing = compare_ranks()) symptom = std::move(differing);
    } else if (std::any_of(case_.calls.begin(), case_.calls.end(),
                           [&](const Call& call) { return is_replicated(call); })) {
      verdict_.unchecked.insert(Property::replica_identity);
    }
    if (!symptom) symptom = compare_repeated_calls();
    if (symptom) verdict_.symptoms.push_back(*std::move(symptom));
  }

  void note_pattern_and_growth() {
    Pattern& pattern = verdict_.pattern.emplace();
    bool is_seen = true;
    for (std::size_t rank = 0; rank < outcome_.ranks.size(); ++rank) {
      if (seen(rank).pattern) pattern.add(rank, *seen(rank).pattern);
      is_seen = is_seen && seen(rank).pattern;
      verdict_.growing.insert(seen(rank).growing.begin(), seen(rank).growing.end());
    }
    if (!is_seen) verdict_.pattern.reset();
  }

  /// Every message that one rank sent must have been received by its peer.
  void judge_message_counts() {
    for (std::size_t from = 0; from < outcome_.ranks.size(); ++from) {
      for (std::size_t to = 0; to < outcome_.ranks.size(); ++to) {
        if (seen(from).message_counts.empty() || seen(to).message_counts.empty()) continue;
        const std::uint64_t sent = seen(from).message_counts[to].first;
        const std::uint64_t received = seen(to).message_counts[from].second;
        if (sent <= received) continue;
        verdict_.symptoms.push_back(
            {.cause = Cause::unreceived_message,
             .message = fmt::format("rank {} sent {} to rank {}, which received {}", from,
                                    counted(sent, "message"), to, received),
             .moment = {case_.calls.size() - 1, case_.calls.back().repeat - 1}});
        return;
      }
    }
  }

 private:
  const Observation& seen(std::size_t rank) const { return *outcome_.ranks[rank]; }
  Membership member(const Call& call, std::size_t rank) const {
    return {call.group, case_.ranks, static_cast<int>(rank)};
  }

  bool is_replicated(const Call& call) const {
    return lockstep::is_replicated(call.collective) && call.moves_data(case_.ranks);
  }

  std::optional<Symptom> first_mismatch(Mismatch Observation::*kind) const {
    std::vector<int> ranks;
    const Mismatch* first = nullptr;
    for (std::size_t rank = 0; rank < outcome_.ranks.size(); ++rank) {
      const Mismatch& theirs = seen(rank).*kind;
      if (theirs.count == 0 || (first != nullptr && theirs.moment > first->moment)) continue;
      if (first == nullptr || theirs.moment < first->moment) {
        first = &theirs;
        ranks.clear();
      }
      ranks.push_back(static_cast<int>(rank));
    }
    if (first == nullptr) return std::nullopt;

    const Call& call = case_.calls[first->moment.call];
    const Membership who = member(call, static_cast<std::size_t>(ranks[0]));
    const OutputCheck check(call, first->moment.repetition, who, capabilities_.allowed_error);
    const auto [element, bits] = first->samples[0];
    const Diagnosis diagnosis =
        kind == &Observation::tolerated ? explain_tolerated(call, check.expectation(element), bits)
        : call.is_lossy()
            ? judge_magnitude(call, who.size, FloatFormat(call.type.dtype).value(bits),
                              check.expectation(element).ideal())
            : Diagnosis{Cause::wrong_value, ""};
    const bool is_wrong = diagnosis.cause == Cause::wrong_value;
    const bool is_promised = capabilities_.allowed_error.exact_arithmetic && !call.is_lossy();
    Symptom symptom{
        .cause = diagnosis.cause,
        .message = fmt::format(
            "{}rank {}, element {}: got {}, expected {}{}{}", name_moment(case_, first->moment),
            who.rank, with_commas(element), format_value(call.type, call.op, bits),
            call.is_mpi_only() ? format_value(call.type, call.op, check.expectation(element).bits())
                               : check.expectation(element).describe(),
            diagnosis.explanation.empty() ? "" : ": ", diagnosis.explanation),
        .severity = is_wrong || is_promised ? Severity::violation : Severity::warning,
        .moment = first->moment,
        .notes = {inputs_note(call, check, element)},
        .wrong_elements = first->count};
    if (is_wrong) {
      verdict_.wrong = {ranks[0], *first, capabilities_.allowed_error};
      symptom.guess = guess_cause(case_, *verdict_.wrong);
    }
    if (first->count > 1) {
      symptom.notes.push_back(fmt::format("{} elements are wrong there, the last at {}",
                                          with_commas(first->count), with_commas(first->last)));
    }
    if (ranks.size() < outcome_.ranks.size() && call.group == Group::world) {
      symptom.notes.push_back("wrong only on " + rank_list(ranks));
    }
    return symptom;
  }

  /// Adds the first element at which two captured outputs differ to the message, and its inputs to
  /// the notes.
  void add_difference(Symptom& symptom, std::size_t rank, std::size_t other_rank,
                      std::size_t other_call) const {
    const auto [index, repetition] = symptom.moment;
    const Call& call = case_.calls[index];
    if (seen(rank).outputs.empty() || repetition + 1 != call.repeat) return;
    const auto ours = std::as_bytes(std::span(seen(rank).outputs[index]));
    const auto theirs = std::as_bytes(std::span(seen(other_rank).outputs[other_call]));
    const std::size_t size = size_of(call.type.dtype);
    for (std::size_t at = 0; at < std::min(ours.size(), theirs.size()); at += size) {
      const std::string a = format_value(call.type, call.op, load(&ours[at], size));
      const std::string b = format_value(call.type, call.op, load(&theirs[at], size));
      if (a == b || (a.ends_with("nan") && b.ends_with("nan"))) continue;
      symptom.message += fmt::format(": element {} is {} against {}", with_commas(at / size), a, b);
      symptom.notes.push_back(
          inputs_note(call, OutputCheck(call, repetition, member(call, rank)), at / size));
      return;
    }
  }

  std::optional<Symptom> compare_ranks() const {
    std::size_t execution = 0;
    for (std::size_t index = 0; index < case_.calls.size(); ++index) {
      const Call& call = case_.calls[index];
      const bool replicated = is_replicated(call);
      if (replicated && !verdict_.declined.contains(index))
        verdict_.checked.insert(Property::replica_identity);
      for (std::size_t repetition = 0; repetition < call.repeat; ++repetition, ++execution) {
        for (std::size_t rank = 0; replicated && rank < outcome_.ranks.size(); ++rank) {
          const Membership who = member(call, rank);
          const auto leader = static_cast<std::size_t>(who.world_rank(0));
          if (seen(rank).digests[execution] == seen(leader).digests[execution]) continue;
          const Moment moment{index, repetition};
          Symptom symptom{.cause = Cause::ranks_differ,
                          .message = fmt::format("{}ranks 0 and {} hold different bits",
                                                 name_moment(case_, moment), who.rank),
                          .moment = moment};
          add_difference(symptom, leader, rank, index);
          symptom.notes.emplace_back("either is allowed by itself, but all ranks must agree");
          if (call.is_lossy()) {
            symptom.notes.emplace_back(
                "with compression, the rank that sends a result must also use the decoded copy");
          }
          return symptom;
        }
      }
    }
    return std::nullopt;
  }

  /// Calls that differ in nothing but their timing should give the same bits.
  std::optional<Symptom> compare_repeated_calls() const {
    if (case_.calls.size() < 2) return std::nullopt;
    std::map<Call, std::pair<std::size_t, std::size_t>> earlier;  // Its index and its execution.
    std::size_t execution = 0;
    for (std::size_t index = 0; index < case_.calls.size(); ++index) {
      Call call = case_.calls[index];
      call.late_rank = call.late_microseconds = 0;
      call.machine_seed = 0;
      execution += call.repeat;
      const auto [twin, first] = earlier.try_emplace(call, index, execution - 1);
      if (first || call.count == 0 || verdict_.declined.contains(index)) continue;
      // Stochastic rounding is meant to vary.
      if (call.is_lossy() && !capabilities_.repeatable) continue;
      verdict_.checked.insert(Property::repeatability);
      for (std::size_t rank = 0; rank < outcome_.ranks.size(); ++rank) {
        if (seen(rank).digests[execution - 1] == seen(rank).digests[twin->second.second]) continue;
        Symptom symptom{
            .cause = Cause::varies,
            .message =
                fmt::format("calls {} and {} have the same inputs, but give rank {} different bits",
                            index + 1, twin->second.first + 1, member(call, rank).rank),
            .severity = capabilities_.repeatable ? Severity::violation : Severity::warning,
            .moment = {index, call.repeat - 1}};
        add_difference(symptom, rank, rank, twin->second.first);
        return symptom;
      }
    }
    return std::nullopt;
  }

  const Case& case_;
  const Outcome& outcome_;
  const Capabilities& capabilities_;
  Verdict& verdict_;
};

/// Whether the ranks of each communicator all declined the call, or all did not.
bool ranks_agree(const Outcome& outcome, std::size_t call, Group group) {
  const auto ranks = static_cast<int>(outcome.ranks.size());
  const auto declined = [&](int rank) {
    return contains(outcome.ranks[static_cast<std::size_t>(rank)]->unsupported, call);
  };
  for (int rank = 0; rank < ranks; ++rank) {
    if (declined(rank) != declined(Membership(group, ranks, rank).world_rank(0))) return false;
  }
  return true;
}

}  // namespace

bool Verdict::needs_restart() const {
  return !declined_form.empty() || std::ranges::any_of(symptoms, &Symptom::needs_restart);
}

const Symptom* Verdict::find(const Symptom& kind) const {
  const auto found = std::find_if(symptoms.begin(), symptoms.end(),
                                  [&](const Symptom& symptom) { return alike(symptom, kind); });
  return found == symptoms.end() ? nullptr : &*found;
}

const Symptom* Verdict::hang() const { return find({Cause::hang}); }

void make_warnings(std::vector<Symptom>& symptoms) {
  for (Symptom& symptom : symptoms) symptom.severity = Severity::warning;
}

Verdict judge_ending(const Outcome& outcome, const std::vector<Call>& calls) {
  Verdict verdict;
  // A case that was cut short says nothing of what its ranks would have done next.
  (outcome.stop ? verdict.unchecked : verdict.checked) = {Property::termination,
                                                          Property::protocol};
  std::vector<int> declined;
  for (std::size_t rank = 0; rank < outcome.ranks.size(); ++rank) {
    if (!outcome.ranks[rank]) continue;
    verdict.behaviour |= outcome.ranks[rank]->behaviour;
    for (const Symptom& symptom : outcome.ranks[rank]->symptoms) {
      if (verdict.find(symptom) == nullptr) verdict.symptoms.push_back(symptom);
    }
    verdict.declined.insert(outcome.ranks[rank]->unsupported.begin(),
                            outcome.ranks[rank]->unsupported.end());
    if (!outcome.ranks[rank]->unsupported.empty()) declined.push_back(static_cast<int>(rank));
  }

  // A rank that left early explains why the others hang, or give up.
  const auto gave_up = [](const Symptom& symptom) { return symptom.is_hang(); };
  const auto left = [&](const Symptom& symptom) {
    return symptom.needs_restart && !gave_up(symptom);
  };
  if (std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(), left))
    std::erase_if(verdict.symptoms, gave_up);
  if (outcome.stop && !(verdict.needs_restart() && outcome.stop->kind == Stop::Kind::hang)) {
    verdict.symptoms.insert(verdict.symptoms.begin(), symptom_of(*outcome.stop));
  }
  if (outcome.stop) {
    if (!declined.empty()) {
      verdict.symptoms[0].notes.push_back(rank_list(declined) +
                                          " alone answered that the call is unsupported");
    }
    return verdict;
  }
  for (const std::size_t index : verdict.declined) {
    if (ranks_agree(outcome, index, calls.empty() ? Group::world : calls[index].group)) continue;
    verdict.symptoms.push_back({.cause = Cause::error_returned,
                                .message = "the ranks disagree on what is supported: " +
                                           rank_list(declined) + " declined a call",
                                .moment = {index, 0}});
    break;
  }
  return verdict;
}

Verdict judge(const Case& tried, const Outcome& outcome, const Contract& contract) {
  if (outcome.stop && outcome.stop->kind == Stop::Kind::declined_form)
    return {.unsupported = true, .declined_form = outcome.stop->detail};
  Verdict verdict = judge_ending(outcome, tried.calls);
  for (Symptom& symptom : verdict.symptoms) {
    symptom.moment.call = std::min(symptom.moment.call, tried.calls.size() - 1);
    // When simulated GPUs stop, each rank may be in a different call of the batch.
    if (outcome.stop && outcome.stop->kind == Stop::Kind::incident) continue;
    if ((outcome.stop && outcome.stop->in_shutdown) || symptom.cause == Cause::resource_leak)
      continue;
    symptom.message = name_moment(tried, symptom.moment) + symptom.message;
  }
  const auto failed = [](const Symptom& symptom) { return info_of(symptom.cause).no_output; };
  if (outcome.stop || std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(), failed)) {
    verdict.unchecked.insert({Property::result, Property::memory});
    judge_simulation(outcome, tried.dropped(), verdict);
    return verdict;
  }

  Judge judge(tried, outcome, contract, verdict);
  judge.judge_message_counts();
  judge.judge_values();
  judge.note_pattern_and_growth();
  judge_errors(tried, outcome, verdict);
  if (verdict.declined.empty()) judge_traffic(tried, outcome, contract, verdict);
  judge_simulation(outcome, tried.dropped(), verdict);
  if (verdict.declined.size() == tried.calls.size() && verdict.symptoms.empty())
    return {.unsupported = true,
            .declined = verdict.declined,
            .simulation = verdict.simulation,
            .behaviour = verdict.behaviour};
  return verdict;
}

}  // namespace lockstep
