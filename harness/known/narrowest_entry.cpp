#include "harness/known/narrowest_entry.hpp"

namespace lockstep {
namespace {

/// A larger number of wrong elements usually grows with the count. Another seed may try a larger
/// count, so such a number would not hold as a limit.
constexpr std::uint64_t max_wrong_elements_to_record = 64;

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (!contains(items, item)) items.push_back(item);
}

class EntryBuilder {
 public:
  EntryBuilder(const TargetResult& result, const Finding& finding)
      : coverage_(result.report.coverage), finding_(finding), entry_{.target = result.target} {
    for (const Occurrence& seen : finding.occurrences) {
      if (seen.severity == finding.symptom.severity && !seen.where.training)
        failures_.push_back(&seen);
    }
  }

  KnownEntry build() {
    entry_.severity = finding_.symptom.severity;
    entry_.note = finding_.accepted.value_or(finding_.symptom.message);
    record_symptoms();
    limit_worlds();
    if (finding_.needs_type) {
      for (const NamedType& type : finding_.types) entry_.types.push_back(entry_name(type));
    }
    if (finding_.needs_op) entry_.ops.assign(finding_.ops.begin(), finding_.ops.end());
    if (failures_.empty() || !is_deterministic()) return entry_;
    limit_arguments();
    limit_counts();
    limit_wrong_elements();
    return entry_;
  }

 private:
  /// Whether the case alone decides that it fails, whatever the timing and whatever ran before.
  bool is_deterministic() const {
    return finding_.from_proof || (!finding_.intermittent() && !finding_.needs_fresh_workers);
  }

  /// Describes the call that fails in the finding's shrunk case.
  CallProfile shrunk_call() const { return {finding_.tried, finding_.symptom}; }

  template <class Test>
  bool in_every_failure(Test test) const {
    return std::all_of(failures_.begin(), failures_.end(),
                       [&](const Occurrence* seen) { return test(seen->where); });
  }

  void record_symptoms() {
    entry_.causes = {name_of(finding_.symptom.cause)};
    for (const Cause cause : finding_.causes) add_once(entry_.causes, name_of(cause));
    entry_.properties = {finding_.symptom.property};
    for (const Occurrence& seen : finding_.occurrences) {
      if (seen.severity != finding_.symptom.severity) continue;
      add_once(entry_.properties, seen.property);
      if (!seen.is_wrong_value() || finding_.from_proof)
        add_once(entry_.causes, name_of(seen.cause));
      if (!seen.error_kind.empty()) add_once(entry_.errors, seen.error_kind);
    }
    // The entry names no cause in two situations. A race corrupts values differently in each run,
    // and a stable cause counts only if it explains every failure.
    const bool other_values =
        std::any_of(failures_.begin(), failures_.end(), [&](const Occurrence* seen) {
          return seen->is_wrong_value() && info_of(finding_.symptom.cause).stable &&
                 seen->guess != finding_.symptom.cause;
        });
    if (finding_.symptom.is_wrong_value() && (!is_deterministic() || other_values))
      entry_.causes.clear();
  }

  void limit_worlds() {
    const std::set<int>& passing = finding_.passing_worlds;
    // A fault that needs rare input values may show in other worlds under another seed.
    const bool rare = finding_.needs_values && finding_.failures < 10 * finding_.worlds.size();
    if (rare || passing.empty() || passing == std::set{1}) {
      if (passing.contains(1)) entry_.ranks.add(2, NumberSet::endless);
      return;
    }
    for (const int world : finding_.worlds)
      entry_.ranks.add(static_cast<std::uint64_t>(world), static_cast<std::uint64_t>(world));
  }

  void limit_arguments() {
    if (finding_.needs_collective || finding_.from_proof) {
      for (const Occurrence* seen : failures_) add_once(entry_.collectives, seen->where.collective);
    }
    const bool in_place = shrunk_call().has(Condition::in_place);
    if ((finding_.needs_placement || finding_.from_proof) &&
        in_every_failure(
            [&](const CallProfile& where) { return where.has(Condition::in_place) == in_place; })) {
      entry_.in_place = in_place;
    }
    for (const Condition condition : every<Condition>()) {
      // Shrinking has tried to remove every condition except an uneven count, so those that remain
      // in a minimal case are needed. An uneven count is believed only after many failures.
      const bool is_established =
          condition == Condition::uneven_count ? failures_.size() >= 50 : finding_.minimal;
      if (condition != Condition::in_place && is_established &&
          in_every_failure([&](const CallProfile& where) { return where.has(condition); })) {
        entry_.needs.push_back(condition);
      }
    }
  }

  /// Returns, by type and count, the worlds in which a single call passed although it met all the
  /// conditions of the finding's shrunk case. Counts that ever failed are left out.
  std::map<NamedType, std::map<std::size_t, std::set<int>>> passing_calls() const {
    std::set<std::size_t> failing;
    for (const Occurrence* seen : failures_) failing.insert(seen->where.count);
    const CallProfile shrunk = shrunk_call();
    const unsigned needed = shrunk.conditions & ~(1U << static_cast<int>(Condition::uneven_count));
    std::map<NamedType, std::map<std::size_t, std::set<int>>> found;
    for (const auto& [call, held] : coverage_.completed) {
      const bool nothing_to_judge =
          call.count == 0 && finding_.symptom.property == Property::result;
      if (!call.training && !call.has(Condition::several_calls) &&
          (call.conditions & needed) == needed && call.collective == shrunk.collective &&
          call.op == shrunk.op && entry_.allows(call.type) &&
          entry_.in_place.value_or(call.has(Condition::in_place)) ==
              call.has(Condition::in_place) &&
          finding_.worlds.contains(call.world) && !failing.contains(call.count) &&
          (held.contains(finding_.symptom.property) || nothing_to_judge)) {
        found[call.type][call.count].insert(call.world);
      }
    }
    return found;
  }

  /// Returns the smallest and largest count that may correspond to a failure that was seen. The
  /// fault may depend on the size in bytes instead of the count, so the range is widened to cover
  /// the same sizes in every type that the entry allows.
  std::pair<std::size_t, std::size_t> failing_range() const {
    std::set<std::size_t> sizes;
    for (const NamedType& type : coverage_.types) {
      if (entry_.allows(type)) sizes.insert(size_of(type.dtype));
    }
    std::size_t least = SIZE_MAX;
    std::size_t most = 0;
    for (const Occurrence* seen : failures_) {
      const CallProfile& where = seen->where;
      sizes.insert(size_of(where.type.dtype));
      least = std::min(least, finding_.from_proof ? where.count : where.bytes() / *sizes.rbegin());
      most = std::max(most, where.bytes() / *sizes.begin());
    }
    return {least, most};
  }

  void limit_counts() {
    // In a case with several calls, the fault may depend on the other calls' counts too.
    if (shrunk_call().has(Condition::several_calls) || !(finding_.minimal || finding_.from_proof))
      return;
    auto [least, most] = failing_range();
    const bool one_collective = in_every_failure(
        [&](const CallProfile& where) { return where.collective == shrunk_call().collective; });
    if (finding_.needs_values || finding_.from_proof || !one_collective) {
      if (least > 1 && one_collective) entry_.counts.add(least, NumberSet::endless);
      return;
    }

    // The range is widened up to the nearest counts that passed, because another seed will try
    // counts in between.
    auto passing = passing_calls();
    const auto& own_passes = passing[shrunk_call().type];
    const auto above = own_passes.upper_bound(most);
    const auto inside = own_passes.lower_bound(least);
    std::set<std::size_t> own_failures;
    for (const Occurrence* seen : failures_) {
      if (seen->where.type == shrunk_call().type) own_failures.insert(seen->where.count);
    }
    // If passes and failures alternate, they may go on alternating beyond the largest failure.
    const auto next_pass = own_passes.upper_bound(*own_failures.begin());
    const bool scattered =
        next_pass != own_passes.end() && next_pass->first < *own_failures.rbegin();
    const bool has_upper_limit = !scattered && std::distance(above, own_passes.end()) >= 3;
    if (inside != own_passes.begin()) least = std::prev(inside)->first + 1;
    if (inside == own_passes.begin()) least = std::min<std::size_t>(least, 1);
    most = has_upper_limit ? above->first - 1 : NumberSet::endless;
    if (least > 1 || has_upper_limit) entry_.counts.add(least, most);

    // A count that passes with one buffer layout may fail with another, and the sweep tries few
    // layouts at each count. So exceptions are recorded only for the default layout.
    if (call_at(finding_.tried, finding_.symptom).layout != Layout{}) return;
    for (const auto& [type, counts] : passing) {
      for (const auto& [count, worlds] : counts) {
        if (count >= least && count <= most && worlds.size() == finding_.worlds.size())
          entry_.passes_at[entry_name(type)].add(count, count);
      }
    }
  }

  void limit_wrong_elements() {
    std::uint64_t most = 0;
    std::uint64_t largest_count = 0;
    for (const Occurrence* seen : failures_) {
      most = std::max(most, seen->wrong_elements);
      largest_count = std::max<std::uint64_t>(largest_count, seen->where.count);
    }
    if (!finding_.needs_values && most > 0 && most < largest_count &&
        most <= max_wrong_elements_to_record) {
      entry_.max_wrong_elements = most;
    }
  }

  const Coverage& coverage_;
  const Finding& finding_;
  KnownEntry entry_;
  /// The failures that have the finding's severity, except those of training runs.
  std::vector<const Occurrence*> failures_;
};

}  // namespace

KnownEntry narrowest_entry(const TargetResult& result, const Finding& finding) {
  return EntryBuilder(result, finding).build();
}

}  // namespace lockstep
