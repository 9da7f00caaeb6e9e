#include "properties/findings/finding_set.hpp"

#include "properties/findings/survey.hpp"
#include "properties/judges/support_log.hpp"

namespace lockstep {
namespace {

// These limits on `CaseRunner::Effort::work` keep a check of a broken target about as short as any
// other.
constexpr double work_to_shrink = 5;
constexpr double work_to_shrink_all = 20;
/// Gigabyte cases are asked for, so they may take their time.
constexpr double work_to_shrink_large = 60;

bool is_violation(const Symptom& symptom) { return symptom.is_violation(); }

bool is_about_values(const Symptom& symptom) {
  return symptom.property == Property::result || symptom.property == Property::replica_identity ||
         symptom.property == Property::repeatability;
}

bool names_arithmetic(const std::string& cause) {
  return cause.starts_with("compared-as") || cause == "lost-precision";
}

/// Whether one fault could show as both.
bool may_cause(const Symptom& first, const Case& tried, const Symptom& second) {
  if (alike(first, second)) return true;
  if (!is_violation(first)) return false;
  switch (first.property) {
    case Property::result: return is_about_values(second) || second.property == Property::traffic;
    case Property::replica_identity: return second.property == Property::repeatability;
    case Property::memory: return second.needs_restart && first.cause == "out-of-bounds";
    case Property::protocol: {
      // A small send is copied at once, so a slip with its buffer cannot harm such a call.
      const bool harmless = is_about_values(second) && !first.needs_restart && !tried.strict &&
                            tried.executions() == 1 && tried.bytes() <= 1024;
      const bool is_answer = first.cause == "error-returned" || first.cause == "mpi-error" ||
                             first.cause == changed_answer_cause;
      // Only a message or a receive that is left over can bring a later call to a stop.
      return !is_answer && !harmless && (first.needs_restart || !second.needs_restart) &&
             second.property != Property::memory && second.property != Property::traffic;
    }
    default: return false;
  }
}

/// Keeps one of each other property, and of each other rule of the protocol.
void add_other_symptom(Finding& finding, const Symptom& symptom) {
  const auto same = [&](const Symptom& known) {
    return known.property == symptom.property && known.error_kind == symptom.error_kind &&
           (!(known.needs_restart || known.property == Property::protocol) ||
            known.cause == symptom.cause);
  };
  if (!same(finding.symptom) &&
      std::none_of(finding.other_symptoms.begin(), finding.other_symptoms.end(), same)) {
    finding.other_symptoms.push_back(symptom);
  }
}

bool shows(const Finding& finding, const Symptom& kind) {
  return alike(finding.symptom, kind) ||
         std::any_of(finding.other_symptoms.begin(), finding.other_symptoms.end(),
                     [&](const Symptom& other) { return alike(other, kind); });
}

}  // namespace

FindingSet::FindingSet(CaseRunner& case_runner, const Scope& scope, const CompletedCalls& completed)
    : case_runner_(case_runner), scope_(scope), completed_(completed) {
  case_runner_.listener = [this](const Case& tried, const CaseRunner::Trial& trial,
                                 const Verdict& verdict) {
    for (const Symptom& symptom : verdict.symptoms) {
      const bool unsure = symptom.maybe_external || (trial.short_timeout && symptom.is_hang());
      if (!has_failed_ && is_violation(symptom) && !unsure && !tried.training &&
          met_.emplace(tried, symptom).second) {
        strays_.push_back({tried, symptom, {}});
      }
    }
  };
}

Finding& FindingSet::file(const Failure& failure, const SupportedCases& supported) {
  Entry* entry = nullptr;
  try {
    entry = explanation(failure.tried, failure.symptom, supported);
    if (entry == nullptr) entry = earlier_stop_in(failure, supported);
    if (entry == nullptr) entry = &open_entry(failure, supported);
  } catch (const std::exception&) {
    if (!failure.symptom.maybe_external) {
      const Finding unshrunk{.symptom = failure.symptom, .tried = failure.tried};
      absorb(entries_.emplace_back(Entry{unshrunk, Trigger(unshrunk, supported), ""}).finding,
             failure.tried, failure.symptom);
    }
    throw;
  }
  absorb(entry->finding, failure.tried, failure.symptom);
  if (failure.symptom.needs_restart)
    quarantine_.record(failure.tried, failure.symptom, completed_, has_failed_);
  if (entry == &entries_.back() && entry->finding.failures == 1) adopt_warnings(supported);
  return entry->finding;
}

/// A call that stops when it runs alone can do anything to the calls that follow it.
FindingSet::Entry* FindingSet::earlier_stop_in(const Failure& failure,
                                               const SupportedCases& supported) {
  const auto stops = [](const Entry& entry) { return entry.finding.symptom.needs_restart; };
  if (failure.tried.calls.size() < 2 || std::none_of(entries_.begin(), entries_.end(), stops))
    return nullptr;
  for (std::size_t index = 0; index <= failure.symptom.moment.call; ++index) {
    Case alone = failure.tried;
    alone.calls = {failure.tried.calls.at(index)};
    alone.calls[0].repeat = 1;
    for (const Symptom& symptom : case_runner_.run(alone, {}).symptoms) {
      Entry* entry = symptom.needs_restart ? explanation(alone, symptom, supported) : nullptr;
      if (entry == nullptr) continue;
      absorb(entry->finding, alone, symptom);
      quarantine_.record(alone, symptom, completed_, has_failed_);
      return entry;
    }
  }
  return nullptr;
}

FindingSet::Entry& FindingSet::open_entry(const Failure& failure, const SupportedCases& supported) {
  const Bounds bounds{[&](const Case& tried) { return avoids(tried); },
                      [&](const Case& tried, const Symptom& symptom) {
                        return explanation(tried, symptom, supported) != nullptr;
                      }};
  const double work_before = case_runner_.effort().work;
  const Finding found =
      investigate(case_runner_, supported, failure, bounds,
                  failure.tried.is_large()
                      ? work_to_shrink_large
                      : std::min(work_to_shrink, work_to_shrink_all - investigating_work_));
  Entry entry{found, Trigger(found, supported), failure.symptom.guess};
  entry.loose = !found.minimal || found.intermittent() || found.needs_fresh_workers;
  narrow_trigger(entry, supported);
  investigating_work_ += case_runner_.effort().work - work_before;
  Entry* twin = twin_of(entry);
  if (twin != nullptr) twin->elusive = true;
  if (twin == nullptr) twin = &entries_.emplace_back(std::move(entry));
  twin->finding.record(found.tried, found.symptom);
  note_severity(twin->finding, {found.tried, found.symptom});
  return *twin;
}

void FindingSet::file_consequence(Finding& finding, const Case& training, const Symptom& symptom) {
  add_other_symptom(finding, symptom);
  if (symptom.needs_restart) quarantine_.record(training, symptom, completed_, has_failed_);
}

bool FindingSet::is_accounted_for(const Failure& stray) const {
  const Occurrence occurrence(stray.tried, stray.symptom);
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    const Finding& finding = entry.finding;
    if (finding.occurrences.contains(occurrence)) return true;
    if (scope_.maps_findings) return shows(finding, stray.symptom);
    return scope_.is_known && scope_.is_known(finding, occurrence);
  });
}

void FindingSet::file_strays(const std::map<int, SupportedCases>& supported_by_world) {
  while (!has_failed_ && !strays_.empty()) {
    const Failure stray = std::move(strays_.back());
    strays_.pop_back();
    if (!is_accounted_for(stray)) file(stray, supported_by_world.at(stray.tried.ranks));
  }
}

void FindingSet::survey(const std::map<int, SupportedCases>& supported_by_world) {
  // A world at a time, since each takes a launch.
  for (const auto& [world, supported] : supported_by_world) {
    for (Entry& entry : entries_) {
      survey_world(case_runner_, supported, entry.finding);
      if (entry.finding.tried.ranks != world) continue;
      if (scope_.maps_findings) survey_inputs(case_runner_, entry.finding);
      // While a violation passes for a known one, the verdict depends on whether it has spread.
      if (!scope_.maps_findings && (has_failed_ || !is_violation(entry.finding.symptom))) continue;
      survey_arguments(
          case_runner_, supported, entry.finding, [&](const Case& tried, const Symptom& symptom) {
            Entry* owner = explanation(tried, symptom, supported_by_world.at(tried.ranks));
            return owner != nullptr && alike(owner->finding.symptom, symptom) ? &owner->finding
                                                                              : nullptr;
          });
    }
  }
}

bool FindingSet::expects(const Case& tried, const Symptom& hang, const SupportedCases& supported) {
  const Entry* entry = explanation(tried, hang, supported);
  return entry != nullptr && shows(entry->finding, hang);
}

FindingSet::Entry* FindingSet::explanation(const Case& tried, const Symptom& symptom,
                                           const SupportedCases& supported) {
  // A finding of the same kind has the first claim.
  for (const bool same_kind : {true, false}) {
    for (Entry& entry : entries_) {
      if (alike(entry.finding.symptom, symptom) == same_kind &&
          explains(entry, tried, symptom, supported))
        return &entry;
    }
  }
  return nullptr;
}

bool FindingSet::explains(Entry& entry, const Case& tried, const Symptom& symptom,
                          const SupportedCases& supported) {
  const Finding& known = entry.finding;
  const Trigger& trigger = entry.trigger;
  if (known.tried.training) {
    return tried.training && known.symptom.error_kind == symptom.error_kind &&
           (known.symptom.property == symptom.property || known.symptom.cause == symptom.cause);
  }
  if (tried.training) {
    // Its calls have passed when run alone, so only a fault that comes and goes can be behind it.
    const bool comes_and_goes = entry.loose || entry.elusive || trigger.sequence;
    return alike(known.symptom, symptom) ||
           (comes_and_goes && !symptom.needs_restart && is_violation(known.symptom) &&
            is_about_values(known.symptom) && known.ops.contains(Op::sum) &&
            (!trigger.type || known.types.contains({tried.training->job.dtype})));
  }

  const Call& call = call_at(tried, symptom);
  // A mix-up of communicators has every kind of symptom.
  if (trigger.group && is_violation(known.symptom)) return trigger.met_by(tried, call);
  // So have messages that are taken for those of another call.
  const bool mixed_up = trigger.sequence && is_violation(known.symptom) && symptom.needs_restart &&
                        tried.executions() > 1;
  if (!mixed_up && !may_cause(known.symptom, tried, symptom)) return false;
  if (entry.loose || (!is_violation(symptom) && alike(known.symptom, symptom))) return true;
  if (!trigger.met_by(tried, call)) return false;
  if (known.symptom.needs_restart || symptom.needs_restart || known.tried.monitored ||
      known.tried.is_large())
    return trigger.arithmetic_met_by(call);
  if (!shares_arithmetic(entry, tried, symptom, supported)) return false;
  if (trigger.sequence) {
    // A single call belongs to it if the call's failure was owed to the one before.
    return tried.executions() > 1 || case_runner_.run(tried, {}).symptoms.empty();
  }
  if (entry.elusive && known.types.contains(call.type) && known.ops.contains(call.op)) return true;
  if (trigger.layout) return call.layout != Layout{};
  if (call.group == Group::halves &&
      (known.worlds.contains(tried.ranks / 2) || known.worlds.contains((tried.ranks + 1) / 2))) {
    return true;
  }

  // The fault may go by the count or by the bytes.
  const Call& example = trigger.example;
  const std::size_t size = example.bytes(tried.ranks) / std::max<std::size_t>(example.count, 1);
  const std::size_t bytes = call.bytes(tried.ranks);
  const std::size_t each = size > 0 ? size : size_of(example.type.dtype);
  for (const std::size_t count : {call.count, (bytes + each - 1) / each, bytes / each}) {
    if (control(entry, tried.ranks, count, {example.type, example.op}, supported)) return true;
  }
  return false;
}

bool FindingSet::shares_arithmetic(Entry& entry, const Case& tried, const Symptom& symptom,
                                   const SupportedCases& supported) {
  const Trigger& trigger = entry.trigger;
  const Call& call = call_at(tried, symptom);
  const bool other_type = trigger.type && call.type != trigger.example.type;
  const bool other_op = trigger.op && call.op != trigger.example.op;
  if (!other_type && !other_op) return true;
  if (other_type && !kindred(call.type.dtype, trigger.example.type.dtype)) return false;
  // The control cannot tell these apart, since the finding's own type fails at any size.
  if (!alike(entry.finding.symptom, symptom))
    return !other_type && entry.finding.ops.contains(call.op);
  if (symptom.guess != entry.first_guess &&
      (names_arithmetic(symptom.guess) || names_arithmetic(entry.first_guess))) {
    return false;
  }
  return !(other_type && other_op) ||
         control(entry, tried.ranks, call.count, {call.type, trigger.example.op}, supported);
}

bool FindingSet::control(Entry& entry, int ranks, std::size_t count, const Reduction& reduction,
                         const SupportedCases& supported) {
  const auto [known, fresh] = entry.controls.try_emplace({ranks, count, reduction}, false);
  if (!fresh) return known->second;
  Case tried = entry.finding.tried;
  tried.ranks = ranks;

  for (Call& call : tried.calls) {
    call.count = count;
    std::tie(call.type, call.op) = reduction;
  }
  if (!make_valid(tried) || !supported.offers(tried.calls[0])) return false;
  if (avoids(tried)) return known->second = true;
  // A few elements can pass by luck, and so can a race, until strict conditions make it certain.
  for (std::size_t seeds = count < 64 ? 12 : 2; seeds > 0; --seeds) {
    const Verdict verdict = case_runner_.run(tried, {});
    if (verdict.find(entry.finding.symptom) != nullptr) return known->second = true;
    if (verdict.needs_restart()) break;
    tried.strict = supported.capabilities().strict_mode;
    if (avoids(tried)) break;
    for (Call& call : tried.calls) ++call.seed;
  }
  return false;
}

/// Shrinking ends at the simplest type and operator both when any will do and when only they do.
void FindingSet::narrow_trigger(Entry& entry, const SupportedCases& supported) {
  const Case& tried = entry.finding.tried;
  if (entry.loose || tried.training || tried.monitored || tried.is_large() ||
      entry.finding.symptom.needs_restart || entry.trigger.sequence)
    return;
  const Call example = entry.trigger.example;
  const auto only_this = [&](auto differs) {
    int tries = 0;
    for (const Reduction& other : supported.choices(example.collective)) {
      if (!differs(other) || ++tries > 2) continue;
      if (control(entry, tried.ranks, example.count, other, supported)) return false;
    }
    return tries > 0;
  };
  entry.trigger.type = entry.trigger.type || only_this([&](const Reduction& other) {
                         return other.second == example.op &&
                                is_float(other.first.dtype) != is_float(example.type.dtype);
                       });
  entry.trigger.op = entry.trigger.op || only_this([&](const Reduction& other) {
                       return other.first == example.type && other.second != example.op;
                     });
}

/// A finding that a new one turns out to repeat, now that both are shrunk.
FindingSet::Entry* FindingSet::twin_of(const Entry& entry) {
  const Finding& found = entry.finding;
  for (Entry& other : entries_) {
    if (found.tried.training || other.finding.tried.training) continue;
    if (entry.trigger.group && other.trigger.group &&
        found.symptom.severity == other.finding.symptom.severity) {
      return &other;
    }
    if (!alike(other.finding.symptom, found.symptom)) continue;
    if ((entry.loose || entry.trigger.sequence) && other.trigger.sequence) {
      other.loose = true;
      return &other;
    }
    // A fault that needs rare values of one type looks different each time that it shows.
    if (entry.trigger.type && other.trigger.type && entry.trigger.same_as(other.trigger) &&
        entry.trigger.example.type == other.trigger.example.type &&
        !names_arithmetic(found.symptom.cause) && !names_arithmetic(other.finding.symptom.cause)) {
      return &other;
    }
    const bool arithmetic = entry.trigger.type || entry.trigger.op;
    if (entry.trigger.same_as(other.trigger) &&
        found.symptom.cause == other.finding.symptom.cause &&
        (!arithmetic ||
         kindred(entry.trigger.example.type.dtype, other.trigger.example.type.dtype))) {
      return &other;
    }
  }
  return nullptr;
}

/// A wrong value can pass for one that is only dangerous, and may be met before the others.
void FindingSet::adopt_warnings(const SupportedCases& supported) {
  Entry& newest = entries_.back();
  if (!is_violation(newest.finding.symptom)) return;
  entries_.remove_if([&](const Entry& other) {
    const Finding& earlier = other.finding;
    // A race explains whatever else comes and goes, but not what happens every time.
    if (is_violation(earlier.symptom) || (newest.loose && !earlier.intermittent()) ||
        !(earlier.intermittent()
              ? is_about_values(earlier.symptom) && newest.finding.symptom.is_wrong_value()
              : explains(newest, earlier.tried, earlier.symptom, supported)))
      return false;
    absorb(newest.finding, earlier.tried, earlier.symptom);
    return true;
  });
}

void FindingSet::absorb(Finding& finding, const Case& tried, const Symptom& symptom) {
  ++finding.failures;
  finding.record(tried, symptom);
  add_other_symptom(finding, symptom);
  note_severity(finding, {tried, symptom});
}

void FindingSet::note_severity(const Finding& finding, const Occurrence& occurrence) {
  const bool known =
      scope_.maps_findings || (scope_.is_known && scope_.is_known(finding, occurrence));
  if (occurrence.severity == Severity::violation && !known) has_failed_ = true;
}

bool FindingSet::has_finding(Severity at_least) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return at_least == Severity::warning || is_violation(entry.finding.symptom);
  });
}

std::vector<Finding> FindingSet::findings() const {
  std::vector<Finding> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    Finding& finding = all.emplace_back(entry.finding);
    finding.needs_type = finding.needs_type || entry.trigger.type;
    finding.needs_op = finding.needs_op || entry.trigger.op;
  }
  std::stable_partition(all.begin(), all.end(),
                        [](const Finding& finding) { return is_violation(finding.symptom); });
  return all;
}

}  // namespace lockstep
