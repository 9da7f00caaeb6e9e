#include "harness/known/known_findings.hpp"

#include <nlohmann/json.hpp>

#include "harness/known/narrowest_entry.hpp"

namespace lockstep {
namespace {

constexpr const char* known_findings_kind = "known-findings";

/// Whether the check ran a call that the entry covers, and judged the entry's property in it. If it
/// did not, the absence of the fault proves nothing.
bool was_looked_for(KnownEntry entry, const Coverage& coverage) {
  entry.causes.clear();  // A call in which the property held has none of its causes.
  const Symptom symptom{.severity = entry.severity.value_or(Severity::violation),
                        .property = entry.properties[0]};
  const Finding hypothetical{symptom};
  Occurrence seen({.calls = {Call{}}}, symptom);
  return coverage.whole_sweep &&
         std::any_of(coverage.completed.begin(), coverage.completed.end(), [&](const auto& call) {
           seen.where = call.first;
           return call.second.contains(seen.property) && entry.accepts(hypothetical, seen);
         });
}

/// Whether the entry accepts any failure at all. A fault that has spread beyond its entry is no
/// longer accepted as a whole, but the entry is not stale either.
bool still_occurs(const KnownEntry& entry, const std::vector<Finding>& findings) {
  return std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) {
    return std::any_of(finding.occurrences.begin(), finding.occurrences.end(),
                       [&](const Occurrence& seen) { return entry.accepts(finding, seen); });
  });
}

/// A file from the time of four collectives could say "every reduction" only by listing the two
/// that reduce, and likewise for those that copy. It keeps that meaning.
void add_later_collectives(std::vector<Collective>& listed) {
  using enum Collective;
  const bool has_reductions = contains(listed, all_reduce) && contains(listed, reduce_scatter);
  const bool has_copies = contains(listed, all_gather) && contains(listed, broadcast);
  for (const Collective later : every<Collective>()) {
    if (later > broadcast && (reduces(later) ? has_reductions : has_copies))
      listed.push_back(later);
  }
}

}  // namespace

KnownFindings KnownFindings::read(const std::string& path) {
  KnownFindings known;
  const JsonField document = read_document(path, known_findings_kind);
  document.allow_only({"format", "kind", "findings", "exact_collectives"});
  const auto exact = document.find("exact_collectives");
  for (const JsonField& field : document["findings"].items()) {
    KnownEntry& entry = known.entries_.emplace_back(KnownEntry::read(field));
    if (!exact || !exact->boolean()) add_later_collectives(entry.collectives);
  }
  return known;
}

void KnownFindings::write(const std::string& path, const std::vector<TargetResult>& results) {
  Json document = new_document(known_findings_kind);
  document["exact_collectives"] = true;
  document["findings"] = Json::array();
  for (const TargetResult& result : results) {
    for (const Finding& finding : result.report.findings)
      document["findings"].push_back(narrowest_entry(result, finding).to_json());
  }
  write_json(path, document);
}

const KnownEntry* KnownFindings::entry_for(const std::string& target, const Finding& finding,
                                           const Occurrence& seen) const {
  Occurrence in_own_world = seen;
  if (is_in_light_pass && is_in_light_pass(seen.where))
    in_own_world.where.world = finding.tried.ranks;
  const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const KnownEntry& entry) {
    return entry.target == target && entry.accepts(finding, in_own_world);
  });
  return found == entries_.end() ? nullptr : &*found;
}

bool KnownFindings::accepts(const std::string& target, const Finding& finding,
                            const Occurrence& seen) const {
  return entry_for(target, finding, seen) != nullptr;
}

void KnownFindings::apply(TargetResult& result) const {
  for (Finding& finding : result.report.findings) {
    // If a finding has violations, only they must be known. Its warnings are side effects of them.
    const Severity severity = finding.has_violation() ? Severity::violation : Severity::warning;
    const KnownEntry* known = nullptr;
    const Occurrence* beyond = nullptr;
    for (const Occurrence& seen : finding.occurrences) {
      if (seen.severity != severity) continue;
      const KnownEntry* entry = entry_for(result.target, finding, seen);
      if (known == nullptr) known = entry;
      if (entry == nullptr && beyond == nullptr) beyond = &seen;
    }
    finding.accepted =
        known != nullptr && beyond == nullptr ? std::optional(known->note) : std::nullopt;
    finding.beyond_known =
        known != nullptr && beyond != nullptr ? std::optional(*beyond) : std::nullopt;
  }

  result.stale_known_findings.clear();
  for (const KnownEntry& entry : entries_) {
    if (entry.target != result.target || !result.incomplete_reason.empty() ||
        still_occurs(entry, result.report.findings) ||
        !was_looked_for(entry, result.report.coverage))
      continue;
    std::vector<std::string> words = names_of(entry.properties);
    words.insert(words.end(), entry.causes.begin(), entry.causes.end());
    words.insert(words.end(), entry.types.begin(), entry.types.end());
    result.stale_known_findings.push_back(joined(words) +
                                          (entry.note.empty() ? "" : " (" + entry.note + ")"));
  }
}

}  // namespace lockstep
