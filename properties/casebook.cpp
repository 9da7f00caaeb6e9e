#include "properties/casebook.hpp"

#include "collectives/support/stopwatch.hpp"

namespace lockstep {
namespace {

// The budgets that keep a check of a broken target about as short as that of a sound one.
constexpr double seconds_to_shrink = 5;
constexpr double seconds_to_shrink_all = 12;
constexpr double seconds_for_strikes = 4;
/// Gigabyte cases are asked for, so they may take their time.
constexpr double seconds_to_shrink_large = 60;

bool is_violation(const Symptom& symptom) { return symptom.severity == Severity::violation; }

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
    case Property::memory: return second.spoils && first.cause == "out-of-bounds";
    case Property::protocol: {
      // A small send is copied at once, so a slip with its buffer cannot harm such a call.
      const bool harmless = is_about_values(second) && !first.spoils && !tried.strict &&
                            tried.executions() == 1 && tried.bytes() <= 1024;
      return first.cause != "error-returned" && !harmless && second.property != Property::memory &&
             second.property != Property::traffic;
    }
    default: return false;
  }
}

}  // namespace

bool Casebook::file(const Failure& failure, const Menu& menu, double seconds) {
  if (Entry* known = explanation(failure.tried, failure.symptom, menu)) {
    if (failure.symptom.spoils) strike_seconds_ += seconds;
    absorb(*known, failure.tried, failure.symptom);
    return true;
  }

  const Stopwatch watch;
  const Bounds bounds{[&](const Case& tried) { return avoids(tried); },
                      [&](const Case& tried, const Symptom& symptom) {
                        return explanation(tried, symptom, menu) != nullptr;
                      }};
  const double budget =
      failure.tried.is_large()
          ? seconds_to_shrink_large
          : std::min(seconds_to_shrink, seconds_to_shrink_all - investigating_seconds_);
  auto finding = investigate(lab_, menu, failure, bounds, budget);
  if (finding) {
    Entry entry{*finding, Trigger(*finding, menu), failure.symptom.cause};
    entry.loose = !finding->minimal || finding->intermittent() || finding->needs_fresh_workers;
    narrow_trigger(entry, menu);
    Entry* twin = twin_of(entry);
    if (twin != nullptr) twin->elusive = true;
    if (twin == nullptr) twin = &entries_.emplace_back(std::move(entry));
    absorb(*twin, failure.tried, failure.symptom);
    if (!finding->intermittent()) twin->finding.worlds.insert(finding->tried.ranks);
    if (twin == &entries_.back()) adopt_warnings(menu);
  }
  investigating_seconds_ += watch.seconds();
  return finding.has_value();
}

Casebook::Entry* Casebook::explanation(const Case& tried, const Symptom& symptom,
                                       const Menu& menu) {
  // A finding of the same kind has the first claim.
  for (const bool same_kind : {true, false}) {
    for (Entry& entry : entries_) {
      if (alike(entry.finding.symptom, symptom) == same_kind &&
          explains(entry, tried, symptom, menu))
        return &entry;
    }
  }
  return nullptr;
}

bool Casebook::explains(Entry& entry, const Case& tried, const Symptom& symptom, const Menu& menu) {
  const Finding& known = entry.finding;
  const Trigger& trigger = entry.trigger;
  if (known.tried.training) {
    return tried.training &&
           (known.symptom.property == symptom.property || known.symptom.cause == symptom.cause);
  }
  if (tried.training) {
    // A trainer sums floats, so any fault of those breaks it too.
    const NamedType type{compute_dtype_for(tried.training->job.dtype)};
    return is_violation(known.symptom) && known.symptom.property != Property::traffic &&
           !trigger.group &&
           (trigger.arithmetic_met_by({.type = type}) ||
            (known.types.contains(type) && known.ops.contains(Op::sum)));
  }

  const Call& call = call_at(tried, symptom);
  // A mix-up of communicators has every kind of symptom.
  if (trigger.group && is_violation(known.symptom)) return trigger.met_by(tried, call);
  // So have messages that are taken for those of another call.
  const bool mixed_up =
      trigger.sequence && is_violation(known.symptom) && symptom.spoils && tried.executions() > 1;
  if (!mixed_up && !may_cause(known.symptom, tried, symptom)) return false;
  if (entry.loose || (!is_violation(symptom) && alike(known.symptom, symptom))) return true;
  if (!trigger.met_by(tried, call)) return false;
  if (known.symptom.spoils || symptom.spoils || known.tried.monitored || known.tried.is_large())
    return trigger.arithmetic_met_by(call);
  if (!shares_arithmetic(entry, tried, symptom, menu)) return false;
  if (trigger.sequence) {
    // A single call belongs to it if the call's failure was owed to the one before.
    return tried.executions() > 1 || lab_.run(tried, {.hasty = true}).symptoms.empty();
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
    if (control(entry, tried.ranks, count, {example.type, example.op}, menu)) return true;
  }
  return false;
}

bool Casebook::shares_arithmetic(Entry& entry, const Case& tried, const Symptom& symptom,
                                 const Menu& menu) {
  const Trigger& trigger = entry.trigger;
  const Call& call = call_at(tried, symptom);
  const bool other_type = trigger.type && call.type != trigger.example.type;
  const bool other_op = trigger.op && call.op != trigger.example.op;
  if (!other_type && !other_op) return true;
  if (other_type && !kindred(call.type.dtype, trigger.example.type.dtype)) return false;
  // The control cannot tell these apart, since the finding's own type fails at any size.
  if (!alike(entry.finding.symptom, symptom))
    return !other_type && entry.finding.ops.contains(call.op);
  if (symptom.cause != entry.first_cause &&
      (names_arithmetic(symptom.cause) || names_arithmetic(entry.first_cause))) {
    return false;
  }
  return !(other_type && other_op) ||
         control(entry, tried.ranks, call.count, {call.type, trigger.example.op}, menu);
}

bool Casebook::control(Entry& entry, int ranks, std::size_t count, const Reduction& reduction,
                       const Menu& menu) {
  const auto [known, fresh] = entry.controls.try_emplace({ranks, count, reduction}, false);
  if (!fresh) return known->second;
  Case tried = entry.finding.tried;
  tried.ranks = ranks;

  for (Call& call : tried.calls) {
    call.count = count;
    std::tie(call.type, call.op) = reduction;
  }
  if (!make_valid(tried) || !menu.offers(tried.calls[0])) return false;
  if (avoids(tried)) return known->second = true;
  // A few elements can pass by luck, and so can a race, until strict conditions make it certain.
  for (std::size_t seeds = count < 64 ? 12 : 2; seeds > 0; --seeds) {
    const Verdict verdict = lab_.run(tried, {.hasty = true});
    for (const Symptom& symptom : verdict.symptoms) {
      if (alike(symptom, entry.finding.symptom)) return known->second = true;
    }
    if (verdict.spoils()) break;
    tried.strict = menu.capabilities().strict_mode;
    if (avoids(tried)) break;
    for (Call& call : tried.calls) ++call.seed;
  }
  return false;
}

/// Shrinking ends at the simplest type and operator both when any will do and when only they do.
void Casebook::narrow_trigger(Entry& entry, const Menu& menu) {
  const Case& tried = entry.finding.tried;
  if (entry.loose || tried.training || tried.monitored || tried.is_large() ||
      entry.finding.symptom.spoils || entry.trigger.sequence)
    return;
  const Call example = entry.trigger.example;
  const auto only_this = [&](auto differs) {
    int tries = 0;
    for (const Reduction& other : menu.reductions()) {
      if (!differs(other) || ++tries > 2) continue;
      if (control(entry, tried.ranks, example.count, other, menu)) return false;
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
Casebook::Entry* Casebook::twin_of(const Entry& entry) {
  const Finding& found = entry.finding;
  for (Entry& other : entries_) {
    if (found.tried.training || other.finding.tried.training) continue;
    if (entry.trigger.group && other.trigger.group) return &other;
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
void Casebook::adopt_warnings(const Menu& menu) {
  if (!is_violation(entries_.back().finding.symptom) || entries_.back().loose) return;
  for (std::size_t i = entries_.size() - 1; i-- > 0;) {
    const Finding& earlier = entries_[i].finding;
    if (is_violation(earlier.symptom) ||
        !explains(entries_.back(), earlier.tried, earlier.symptom, menu))
      continue;
    absorb(entries_.back(), earlier.tried, earlier.symptom);
    entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

void Casebook::absorb(Entry& entry, const Case& tried, const Symptom& symptom) {
  Finding& finding = entry.finding;
  ++finding.failures;
  finding.worlds.insert(tried.ranks);
  if (symptom.spoils) entry.quarantine.record(finding, tried, symptom);
  if (!tried.training) {
    const Call& call = call_at(tried, symptom);
    finding.types.insert(call.type);
    if (reduces(call.collective)) finding.ops.insert(call.op);
  }
  const auto same = [&](const Symptom& known) {
    return known.property == symptom.property &&
           (known.property != Property::protocol || known.cause == symptom.cause);
  };
  if (!same(finding.symptom) &&
      std::none_of(finding.other_symptoms.begin(), finding.other_symptoms.end(), same)) {
    finding.other_symptoms.push_back(symptom);
  }
}

bool Casebook::avoids(const Case& tried) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return entry.quarantine.avoids(entry.trigger, tried, strike_seconds_ > seconds_for_strikes);
  });
}

bool Casebook::has_hang() const {
  return std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) {
    const auto hang = [](const Symptom& symptom) { return symptom.cause == "hang"; };
    const auto& others = entry.finding.other_symptoms;
    return hang(entry.finding.symptom) || std::any_of(others.begin(), others.end(), hang);
  });
}

std::vector<Finding> Casebook::findings() const {
  std::vector<Finding> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    Finding& finding = all.emplace_back(entry.finding);
    finding.needs_type = entry.trigger.type;
    finding.needs_op = entry.trigger.op;
  }
  std::stable_partition(all.begin(), all.end(),
                        [](const Finding& finding) { return is_violation(finding.symptom); });
  return all;
}

}  // namespace lockstep
