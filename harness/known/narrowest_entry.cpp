#include "harness/known/narrowest_entry.hpp"

namespace lockstep {
namespace {

/// More wrong elements than this usually grow with the count, which another seed may raise.
constexpr std::uint64_t most_wrong_elements_to_record = 64;

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (!contains(items, item)) items.push_back(item);
}

class EntryWriter {
 public:
  EntryWriter(const TargetResult& result, const Finding& finding)
      : coverage_(result.report.coverage), finding_(finding), entry_{.target = result.target} {
    for (const Occurrence& seen : finding.occurrences) {
      if (seen.severity == finding.symptom.severity && !seen.where.training)
        calls_.push_back(&seen);
    }
  }

  KnownEntry write() {
    entry_.severity = finding_.symptom.severity;
    entry_.note = finding_.accepted.value_or(finding_.symptom.message);
    name_symptoms();
    limit_worlds();
    if (finding_.needs_type) {
      for (const NamedType& type : finding_.types) entry_.types.push_back(entry_name(type));
    }
    if (finding_.needs_op) entry_.ops.assign(finding_.ops.begin(), finding_.ops.end());
    if (calls_.empty() || !is_steady()) return entry_;
    limit_arguments();
    limit_counts();
    limit_wrong_elements();
    return entry_;
  }

 private:
  /// Whether its own case decides that it fails, and not timing or what ran before.
  bool is_steady() const {
    return finding_.from_proof || (!finding_.intermittent() && !finding_.needs_fresh_workers);
  }

  CallProfile own() const { return {finding_.tried, finding_.symptom}; }

  template <class Test>
  bool always(Test test) const {
    return std::all_of(calls_.begin(), calls_.end(),
                       [&](const Occurrence* seen) { return test(seen->where); });
  }

  void name_symptoms() {
    entry_.causes = {finding_.symptom.cause};
    for (const std::string& cause : finding_.causes) add_once(entry_.causes, cause);
    entry_.properties = {finding_.symptom.property};
    for (const Occurrence& seen : finding_.occurrences) {
      if (seen.severity != finding_.symptom.severity) continue;
      add_once(entry_.properties, seen.property);
      if (!seen.is_wrong_value() || finding_.from_proof) add_once(entry_.causes, seen.cause);
      if (!seen.error_kind.empty()) add_once(entry_.errors, seen.error_kind);
    }
    // What a race does to the values differs from run to run. And a comparison is named only if it
    // explains every failure.
    const bool other_values =
        std::any_of(calls_.begin(), calls_.end(), [&](const Occurrence* seen) {
          return seen->is_wrong_value() && finding_.symptom.cause.starts_with("compared-as") &&
                 seen->guess != finding_.symptom.cause;
        });
    if (finding_.symptom.is_wrong_value() && (!is_steady() || other_values)) entry_.causes.clear();
  }

  void limit_worlds() {
    const std::set<int>& spared = finding_.passing_worlds;
    // A fault that needs rare values shows in other worlds under another seed.
    const bool rare = finding_.needs_values && finding_.failures < 10 * finding_.worlds.size();
    if (rare || spared.empty() || spared == std::set{1}) {
      if (spared.contains(1)) entry_.ranks.add(2, NumberSet::endless);
      return;
    }
    for (const int world : finding_.worlds)
      entry_.ranks.add(static_cast<std::uint64_t>(world), static_cast<std::uint64_t>(world));
  }

  void limit_arguments() {
    if (finding_.needs_collective || finding_.from_proof) {
      for (const Occurrence* seen : calls_) add_once(entry_.collectives, seen->where.collective);
    }
    const bool in_place = own().has(Condition::in_place);
    if ((finding_.needs_placement || finding_.from_proof) && always([&](const CallProfile& where) {
          return where.has(Condition::in_place) == in_place;
        })) {
      entry_.in_place = in_place;
    }
    for (const Condition condition : every<Condition>()) {
      // Shrinking has tried to do without each of them but the count's, which takes many failures.
      const bool is_shown =
          condition == Condition::uneven_count ? calls_.size() >= 50 : finding_.minimal;
      if (condition != Condition::in_place && is_shown &&
          always([&](const CallProfile& where) { return where.has(condition); })) {
        entry_.needs.push_back(condition);
      }
    }
  }

  /// By type and count, the worlds in which a lone call passed that had all that the finding's own
  /// case has. A count that has ever failed is left out.
  std::map<NamedType, std::map<std::size_t, std::set<int>>> passes() const {
    std::set<std::size_t> failing;
    for (const Occurrence* seen : calls_) failing.insert(seen->where.count);
    const CallProfile like = own();
    const unsigned needed = like.conditions & ~(1U << static_cast<int>(Condition::uneven_count));
    std::map<NamedType, std::map<std::size_t, std::set<int>>> found;
    for (const auto& [call, held] : coverage_.completed) {
      const bool nothing_to_judge =
          call.count == 0 && finding_.symptom.property == Property::result;
      if (!call.training && !call.has(Condition::several_calls) &&
          (call.conditions & needed) == needed && call.collective == like.collective &&
          call.op == like.op && entry_.allows(call.type) &&
          entry_.in_place.value_or(call.has(Condition::in_place)) ==
              call.has(Condition::in_place) &&
          finding_.worlds.contains(call.world) && !failing.contains(call.count) &&
          (held.contains(finding_.symptom.property) || nothing_to_judge)) {
        found[call.type][call.count].insert(call.world);
      }
    }
    return found;
  }

  /// The least and the most count that could stand for a failure that was seen. The fault may go by
  /// the count or by the bytes, so that depends on the types.
  std::pair<std::size_t, std::size_t> failing_range() const {
    std::set<std::size_t> sizes;
    for (const NamedType& type : coverage_.types) {
      if (entry_.allows(type)) sizes.insert(size_of(type.dtype));
    }
    std::size_t least = SIZE_MAX;
    std::size_t most = 0;
    for (const Occurrence* seen : calls_) {
      const CallProfile& where = seen->where;
      sizes.insert(size_of(where.type.dtype));
      least = std::min(least, finding_.from_proof ? where.count : where.bytes() / *sizes.rbegin());
      most = std::max(most, where.bytes() / *sizes.begin());
    }
    return {least, most};
  }

  void limit_counts() {
    // In a sequence, the count of the call that fails is only part of the story.
    if (own().has(Condition::several_calls) || !(finding_.minimal || finding_.from_proof)) return;
    auto [least, most] = failing_range();
    const bool one_way =
        always([&](const CallProfile& where) { return where.collective == own().collective; });
    if (finding_.needs_values || finding_.from_proof || !one_way) {
      if (least > 1 && one_way) entry_.counts.add(least, NumberSet::endless);
      return;
    }

    // The range grows up to the counts that passed, since another seed tries others in between.
    auto passing = passes();
    const auto& own_passes = passing[own().type];
    const auto above = own_passes.upper_bound(most);
    const auto inside = own_passes.lower_bound(least);
    std::set<std::size_t> own_failures;
    for (const Occurrence* seen : calls_) {
      if (seen->where.type == own().type) own_failures.insert(seen->where.count);
    }
    // Failures with passes between them may go on in the same way beyond the largest.
    const auto next_pass = own_passes.upper_bound(*own_failures.begin());
    const bool scattered =
        next_pass != own_passes.end() && next_pass->first < *own_failures.rbegin();
    const bool ends = !scattered && std::distance(above, own_passes.end()) >= 3;
    if (inside != own_passes.begin()) least = std::prev(inside)->first + 1;
    if (inside == own_passes.begin()) least = std::min<std::size_t>(least, 1);
    most = ends ? above->first - 1 : NumberSet::endless;
    if (least > 1 || ends) entry_.counts.add(least, most);

    // A count that passes in one layout may fail in another, and the sweep tries few of each.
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
    for (const Occurrence* seen : calls_) {
      most = std::max(most, seen->wrong_elements);
      largest_count = std::max<std::uint64_t>(largest_count, seen->where.count);
    }
    if (!finding_.needs_values && most > 0 && most < largest_count &&
        most <= most_wrong_elements_to_record) {
      entry_.most_wrong_elements = most;
    }
  }

  const Coverage& coverage_;
  const Finding& finding_;
  KnownEntry entry_;
  std::vector<const Occurrence*> calls_;  ///< Those of the finding's severity, but for training.
};

}  // namespace

KnownEntry narrowest_entry(const TargetResult& result, const Finding& finding) {
  return EntryWriter(result, finding).write();
}

}  // namespace lockstep
