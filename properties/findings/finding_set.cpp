#include "properties/findings/finding_set.hpp"

#include <fmt/core.h>
#include "properties/cases/limits.hpp"
#include "properties/findings/reproducer.hpp"
#include "properties/findings/simulated_investigation.hpp"
#include "properties/findings/survey.hpp"

namespace lockstep {
namespace {

// These limits on `CaseRunner::Effort::work` keep the check of a broken target about as short as
// any other.
constexpr double work_to_shrink = 5;
constexpr double work_to_shrink_all = 20;
/// Cases of gigabytes run only when the user asks for them, so they may take their time.
constexpr double work_to_shrink_large = 60;

/// A finding lists one symptom for each other property, and one for each other way in which the
/// workers stopped or the protocol was broken.
void add_other_symptom(Finding& finding, const Symptom& symptom) {
  const auto is_listed_as = [&](const Symptom& known) {
    const bool cause_matters = known.needs_restart || known.property == Property::protocol;
    return known.property == symptom.property && known.error_kind == symptom.error_kind &&
           (!cause_matters || known.cause == symptom.cause);
  };
  if (!is_listed_as(finding.symptom) &&
      std::none_of(finding.other_symptoms.begin(), finding.other_symptoms.end(), is_listed_as)) {
    finding.other_symptoms.push_back(symptom);
  }
}

bool lists_symptom(const Finding& finding, const Symptom& kind) {
  return alike(finding.symptom, kind) ||
         std::any_of(finding.other_symptoms.begin(), finding.other_symptoms.end(),
                     [&](const Symptom& other) { return alike(other, kind); });
}

}  // namespace

FindingSet::FindingSet(CaseRunner& runner, const Scope& scope, const KnownFaults& known,
                       const CompletedCalls& completed,
                       std::function<void(const Finding&)> on_confirmed)
    : runner_(runner),
      scope_(scope),
      known_(known),
      completed_(completed),
      on_confirmed_(std::move(on_confirmed)) {
  runner_.listener = [this](const Case& tried, const CaseRunner::Trial& trial,
                            const Verdict& verdict) {
    for (const Symptom& symptom : verdict.symptoms) {
      const bool unsure = symptom.maybe_external || (trial.short_timeout && symptom.is_hang());
      if (!has_failed_ && symptom.is_violation() && !unsure &&
          !scope_.only_warns({tried, symptom}) && violations_met_.emplace(tried, symptom).second) {
        incidental_.push_back({tried, symptom});
      }
    }
  };
}

Finding& FindingSet::file(const Failure& failure, const SupportedCases& supported) {
  Entry* entry = nullptr;
  try {
    entry = find_entry(failure.tried, failure.symptom, supported);
    if (entry == nullptr) entry = find_entry_of_earlier_call(failure, supported);
    if (entry == nullptr) entry = &shrink_and_merge(failure, supported);
  } catch (const std::exception&) {
    if (!failure.symptom.maybe_external) {
      entries_.push_back({{.symptom = failure.symptom, .tried = failure.tried}});
      add_failure(entries_.back().finding, failure.tried, failure.symptom);
    }
    throw;
  }
  add_failure(entry->finding, failure.tried, failure.symptom);
  if (failure.symptom.needs_restart)
    quarantine_.record(failure.tried, failure.symptom, completed_, has_failed_);
  if (entry->finding.failures > 1) return entry->finding;
  if (on_confirmed_) on_confirmed_(as_reported(entry->finding));
  if (!is_lenient(entry->finding)) adopt_warnings(*entry, supported);
  return entry->finding;
}

FindingSet::Entry* FindingSet::find_entry(const Case& tried, const Symptom& symptom,
                                          const SupportedCases& supported) {
  // A finding with the same kind of symptom is a better explanation than one that could lead to it.
  for (const bool same_kind : {true, false}) {
    for (Entry& entry : entries_) {
      if (alike(entry.finding.symptom, symptom) == same_kind &&
          belongs_to(entry, tried, symptom, supported))
        return &entry;
    }
  }
  return nullptr;
}

bool FindingSet::belongs_to(Entry& entry, const Case& tried, const Symptom& symptom,
                            const SupportedCases& supported) {
  const Signature signature(tried, symptom);
  return std::any_of(entry.examples.begin(), entry.examples.end(), [&](Example& example) {
    return same_fault(example.signature, signature) &&
           is_present_in(example, tried, symptom, supported);
  });
}

/// Returns false if a cheap run shows that the example's fault is absent from this case. Something
/// else is then wrong there, and without this test the first fault would hide it.
bool FindingSet::is_present_in(Example& example, const Case& tried, const Symptom& symptom,
                               const SupportedCases& supported) {
  const Finding& finding = example.finding;
  const Features& needs = example.signature.needs;
  if (!example.signature.is_shrunk || example.passes_by_luck || finding.tried.training) return true;
  // The run's calls have already passed on their own, so only a sequence could be behind it.
  if (tried.training) return needs.earlier_calls || alike(finding.symptom, symptom);
  if (symptom.needs_restart || Reproducer(runner_, finding).is_costly()) return true;
  // These depend on addresses and on the ranks' order, which change with the size and the world.
  if (needs.other_communicator || needs.unusual_layout) return true;
  // A single call failed because of the calls before it only if it passes when it runs again.
  if (needs.earlier_calls) return tried.executions() > 1 || runner_.run(tried, {}).symptoms.empty();

  const Call& call = call_at(tried, symptom);
  const Group group = call.group == Group::halves ? Group::halves : Group::world;
  // The fault may go by the number of elements or by the number of bytes.
  Call one_element = finding.tried.calls[0];
  one_element.count = 1;
  const std::size_t each = one_element.bytes(tried.ranks);
  const std::size_t bytes = call.bytes(tried.ranks);
  for (const std::size_t count : {call.count, (bytes + each - 1) / each, bytes / each}) {
    const auto [cached, is_new] =
        example.fails_at.try_emplace({tried.ranks, tried.nodes, group, count}, false);
    if (is_new) cached->second = fails_when_moved(finding, tried, group, count, supported);
    if (cached->second) return true;
  }
  return false;
}

bool FindingSet::fails_when_moved(const Finding& finding, const Case& where, Group group,
                                  std::size_t count, const SupportedCases& supported) {
  Case moved = finding.tried;
  moved.ranks = where.ranks;
  moved.nodes = where.nodes;
  moved.calls[0].group = group;
  moved.calls[0].count = count;
  if (!make_valid(moved)) return false;
  fit_to_limits(moved, supported.capabilities());
  if (!supported.offers(moved.calls[0])) return false;
  const Reproducer reproducer(runner_, finding);
  if (avoids(moved) || reproducer.run_with_many_inputs(moved).failure) return true;
  // Misusing a buffer may do harm only by luck, until strict conditions make it certain.
  if (moved.strict || !supported.capabilities().strict_mode) return false;
  moved.strict = true;
  return !avoids(moved) && reproducer.run(moved);
}

/// A call that hangs, crashes or fails when it runs alone can do anything to the calls after it.
FindingSet::Entry* FindingSet::find_entry_of_earlier_call(const Failure& failure,
                                                          const SupportedCases& supported) {
  const auto stops = [](const Entry& entry) { return entry.finding.symptom.needs_restart; };
  if (failure.tried.calls.size() < 2 || std::none_of(entries_.begin(), entries_.end(), stops))
    return nullptr;
  for (std::size_t index = 0; index <= failure.symptom.moment.call; ++index) {
    Case alone = failure.tried;
    alone.calls = {failure.tried.calls.at(index)};
    alone.calls[0].repeat = 1;
    alone.calls[0].graph = false;
    for (const Symptom& symptom : runner_.run(alone, {}).symptoms) {
      Entry* entry = symptom.needs_restart ? find_entry(alone, symptom, supported) : nullptr;
      if (entry == nullptr) continue;
      add_failure(entry->finding, alone, symptom);
      quarantine_.record(alone, symptom, completed_, has_failed_);
      return entry;
    }
  }
  return nullptr;
}

FindingSet::Entry& FindingSet::shrink_and_merge(const Failure& failure,
                                                const SupportedCases& supported) {
  const OtherFindings others{[&](const Case& tried) { return avoids(tried); },
                             [&](const Case& tried, const Symptom& symptom) {
                               return find_entry(tried, symptom, supported) != nullptr;
                             }};
  const double max_work = failure.tried.is_large()
                              ? work_to_shrink_large
                              : std::min(work_to_shrink, work_to_shrink_all - investigating_work_);
  const double work_before = runner_.effort().work;
  Example found{supported.capabilities().simulated
                    ? investigate_simulated(runner_, supported, failure, max_work)
                    : investigate(runner_, supported, failure, others, max_work)};
  investigating_work_ += runner_.effort().work - work_before;

  const auto has_example_like = [](const Entry& entry, const Signature& signature) {
    return std::any_of(entry.examples.begin(), entry.examples.end(), [&](const Example& example) {
      return same_fault(example.signature, signature);
    });
  };
  // A failure that could not be shrunk needs nothing, so the rule would fit it to findings that
  // have just turned it away. Only a fault that needs a sequence is likely to fail so erratically.
  auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& known) {
    return has_example_like(known, found.signature) &&
           (found.signature.is_shrunk || known.examples.front().signature.needs.earlier_calls);
  });
  if (entry == entries_.end()) entry = entries_.insert(entry, {found.finding});
  found.passes_by_luck = has_example_like(*entry, {failure.tried, failure.symptom});
  entry->finding.record(found.finding.tried, found.finding.symptom);
  note_severity(entry->finding, {found.finding.tried, found.finding.symptom});
  entry->examples.push_back(std::move(found));
  return *entry;
}

/// A wrong value can look like a mere warning, such as an overflow, and be met that way first.
void FindingSet::adopt_warnings(Entry& newest, const SupportedCases& supported) {
  if (!newest.finding.symptom.is_violation()) return;
  const auto belongs = [&](const Finding& warning) {
    if (warning.intermittent()) {
      return can_lead_to(newest.finding.symptom, warning.symptom, {warning.tried, warning.symptom});
    }
    // A fault that comes and goes cannot be behind a warning that shows every time.
    return newest.examples.front().signature.is_shrunk && !newest.finding.intermittent() &&
           belongs_to(newest, warning.tried, warning.symptom, supported);
  };
  entries_.remove_if([&](const Entry& entry) {
    if (entry.finding.symptom.is_violation() || !belongs(entry.finding)) return false;
    add_failure(newest.finding, entry.finding.tried, entry.finding.symptom);
    return true;
  });
}

void FindingSet::add_failure(Finding& finding, const Case& tried, const Symptom& symptom) {
  ++finding.failures;
  finding.record(tried, symptom);
  add_other_symptom(finding, symptom);
  note_severity(finding, {tried, symptom});
}

void FindingSet::note_severity(const Finding& finding, const Occurrence& occurrence) {
  const bool is_known =
      known_.are_being_recorded || (known_.accepts && known_.accepts(finding, occurrence));
  if (occurrence.severity == Severity::violation && !is_known &&
      !scope_.only_warns(occurrence.where))
    has_failed_ = true;
}

void FindingSet::file_consequence(Finding& finding, const Case& training, const Symptom& symptom) {
  add_other_symptom(finding, symptom);
  std::erase_if(incidental_, [&](const Failure& failure) {
    return failure.tried == training && alike(failure.symptom, symptom);
  });
  if (symptom.needs_restart) quarantine_.record(training, symptom, completed_, has_failed_);
}

bool FindingSet::is_accounted_for(const Failure& failure) const {
  const Occurrence occurrence(failure.tried, failure.symptom);
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    const Finding& finding = entry.finding;
    if (finding.occurrences.contains(occurrence)) return true;
    if (known_.are_being_recorded) return lists_symptom(finding, failure.symptom);
    return known_.accepts && known_.accepts(finding, occurrence);
  });
}

void FindingSet::file_incidental_failures(const std::map<int, SupportedCases>& supported_by_world) {
  while (!has_failed_ && !incidental_.empty()) {
    const Failure failure = std::move(incidental_.back());
    incidental_.pop_back();
    if (!is_accounted_for(failure)) file(failure, supported_by_world.at(failure.tried.ranks));
  }
}

void FindingSet::survey(const std::map<int, SupportedCases>& supported_by_world) {
  const FindOwner find_owner = [&](const Case& tried, const Symptom& symptom) {
    Entry* owner = find_entry(tried, symptom, supported_by_world.at(tried.ranks));
    return owner != nullptr && alike(owner->finding.symptom, symptom) ? &owner->finding : nullptr;
  };
  // Worlds are the outer loop, since each one takes a launch.
  for (const auto& [world, supported] : supported_by_world) {
    for (Entry& entry : entries_) {
      survey_world(runner_, supported, entry.finding, has_failed_);
      if (entry.finding.tried.ranks != world) continue;
      if (known_.are_being_recorded) survey_inputs(runner_, entry.finding);
      // While a violation is accepted as known, the verdict depends on whether it has spread.
      const bool decides_verdict =
          !has_failed_ && entry.finding.symptom.is_violation() && !is_lenient(entry.finding);
      if (known_.are_being_recorded || decides_verdict)
        survey_arguments(runner_, supported, entry.finding, find_owner);
    }
  }
}

bool FindingSet::explains_hang(const Case& tried, const Symptom& hang,
                               const SupportedCases& supported) {
  const Entry* entry = find_entry(tried, hang, supported);
  return entry != nullptr && lists_symptom(entry->finding, hang);
}

bool FindingSet::has_finding(Severity at_least) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return at_least == Severity::warning ||
           (entry.finding.symptom.is_violation() && !is_lenient(entry.finding));
  });
}

/// Such a finding is investigated as the violation that it is, and softened only when it is shown.
bool FindingSet::is_lenient(const Finding& finding) const {
  const auto is_excused = [&](const Occurrence& seen) {
    return seen.severity == Severity::warning || scope_.only_warns(seen.where);
  };
  return finding.symptom.is_violation() && scope_.only_warns({finding.tried, finding.symptom}) &&
         std::ranges::all_of(finding.occurrences, is_excused);
}

std::size_t FindingSet::lenient_findings() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      entries_, [&](const Entry& entry) { return is_lenient(entry.finding); }));
}

Finding FindingSet::as_reported(Finding finding) const {
  if (is_lenient(finding)) {
    finding.symptom.severity = Severity::warning;
    make_warnings(finding.other_symptoms);
    finding.symptom.notes.push_back(
        fmt::format("this breaks MPI's standard, and is a violation if you name --op {}",
                    name_of(call_at(finding.tried, finding.symptom).op)));
  }
  for (Occurrence seen : std::exchange(finding.occurrences, {})) {
    if (scope_.only_warns(seen.where)) seen.severity = Severity::warning;
    finding.occurrences.insert(std::move(seen));
  }
  return finding;
}

bool FindingSet::has_limited_range() const {
  return std::ranges::any_of(
      entries_, [](const Entry& entry) { return is_about_range(entry.finding.symptom.cause); });
}

std::vector<Finding> FindingSet::findings() const {
  std::vector<Finding> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(as_reported(entry.finding));
  // A target that is wrong on ordinary values is wrong on small and large ones too, and saying that
  // its scale is to blame would be false.
  if (std::ranges::any_of(all, [](const Finding& one) { return one.symptom.is_wrong_value(); }))
    std::erase_if(all, [](const Finding& one) { return is_about_range(one.symptom.cause); });
  std::stable_partition(all.begin(), all.end(),
                        [](const Finding& finding) { return finding.symptom.is_violation(); });
  return all;
}

}  // namespace lockstep
