#include "harness/report/known_findings.hpp"

#include <nlohmann/json.hpp>

#include "harness/report/results_file.hpp"

namespace lockstep {
namespace {

constexpr const char* kind = "known-findings";

/// One value, a list of them, or nothing.
template <class Read>
auto list_of(const std::optional<JsonField>& field, Read read) {
  std::vector<decltype(read(*field))> values;
  if (!field) return values;
  if (field->is_list() && field->size() == 0)
    field->fail("is empty; leave it out to allow anything");
  for (const JsonField& item : field->is_list() ? field->items() : std::vector{*field})
    values.push_back(read(item));
  return values;
}

template <class Items, class Test>
bool all_of(const Items& items, Test test) {
  return std::all_of(items.begin(), items.end(), test);
}

template <class Items, class Test>
bool any_of(const Items& items, Test test) {
  return std::any_of(items.begin(), items.end(), test);
}

template <class Allowed>
auto allowed_by(const Allowed& allowed) {
  return [&allowed](const auto& item) { return allowed.empty() || contains(allowed, item); };
}

std::vector<Property> properties_of(const Finding& finding) {
  std::vector<Property> properties = every<Property>();
  std::erase_if(properties, [&](Property property) { return !finding.severity_of(property); });
  return properties;
}

}  // namespace

KnownFindings KnownFindings::read(const std::string& path) {
  KnownFindings known;
  const JsonField document = read_document(path, kind);
  document.allow_only({"format", "kind", "findings"});
  for (const JsonField& field : document["findings"].items()) {
    field.allow_only({"target", "property", "severity", "cause", "types", "ops", "ranks"});
    Entry entry{
        .target = field["target"].text(),
        .properties =
            list_of(field["property"], [](const JsonField& f) { return f.choice<Property>(); }),
        .types = list_of(field.find("types"),
                         [](const JsonField& f) {
                           return f.text().starts_with("MPI_") ? f.text()
                                                               : name_of(f.choice<DType>());
                         }),
        .ops = list_of(field.find("ops"), [](const JsonField& f) { return f.choice<Op>(); }),
        .ranks = list_of(field.find("ranks"),
                         [](const JsonField& f) { return f.integer(1, max_world); })};
    if (const auto severity = field.find("severity")) entry.severity = severity->choice<Severity>();
    if (const auto cause = field.find("cause")) entry.cause = cause->text();
    if (const auto note = field.find("note")) entry.note = note->text();
    known.entries_.push_back(std::move(entry));
  }
  return known;
}

void KnownFindings::write(const std::string& path, const std::vector<TargetResult>& results) {
  Json document = new_document(kind);
  document["findings"] = Json::array();
  for (const TargetResult& result : results) {
    const Coverage& coverage = result.report.coverage;
    for (const Finding& finding : result.report.findings) {
      const Symptom& symptom = finding.symptom;
      Json entry{{"target", result.target},
                 {"property", names_of(properties_of(finding))},
                 {"severity", name_of(symptom.severity)}};
      // Whose input is missing or doubled can differ from seed to seed; the other causes cannot.
      const bool wrong_value =
          symptom.property == Property::result && symptom.severity == Severity::violation;
      if (!wrong_value || symptom.cause.starts_with("compared-as")) entry["cause"] = symptom.cause;
      if (finding.needs_type) {
        for (const NamedType& type : finding.types)
          entry["types"].push_back(type.name.empty() ? name_of(type.dtype) : type.name);
      }
      if (finding.needs_op) entry["ops"] = names_of(finding.ops);
      // A rare fault shows at other world sizes under another seed.
      if (finding.failures > 50 * finding.worlds.size() &&
          finding.worlds.size() + 1 < coverage.worlds.size()) {
        entry["ranks"] = finding.worlds;
      }
      entry["note"] = finding.accepted.value_or(symptom.message);
      document["findings"].push_back(std::move(entry));
    }
  }
  write_json(path, document);
}

bool KnownFindings::Entry::allows(const NamedType& type) const {
  return types.empty() || contains(types, name_of(type.dtype)) || contains(types, type.name);
}

bool KnownFindings::Entry::accepts(const Finding& finding) const {
  return all_of(properties_of(finding), allowed_by(properties)) &&
         severity.value_or(finding.symptom.severity) == finding.symptom.severity &&
         (cause.empty() || cause == finding.symptom.cause) &&
         all_of(finding.types, [&](const NamedType& type) { return allows(type); }) &&
         all_of(finding.ops, allowed_by(ops)) && all_of(finding.worlds, allowed_by(ranks));
}

bool KnownFindings::Entry::was_looked_for(const CheckReport& report) const {
  const Coverage& coverage = report.coverage;
  const auto checked = [&](Property property) {
    return report.properties.contains(property) && report.properties.at(property).cases > 0;
  };
  return coverage.whole_sweep && any_of(properties, checked) &&
         any_of(coverage.types, [&](const NamedType& type) { return allows(type); }) &&
         (ops.empty() || any_of(coverage.ops, allowed_by(ops))) &&
         any_of(coverage.worlds, allowed_by(ranks));
}

void KnownFindings::apply(TargetResult& result) const {
  for (const Entry& entry : entries_) {
    if (entry.target != result.target) continue;
    bool occurs = false;
    for (Finding& finding : result.report.findings) {
      if (entry.accepts(finding)) finding.accepted = entry.note;
      // One that has spread beyond its entry is not accepted, but it has not gone away either.
      occurs = occurs || entry.accepts(finding) ||
               (contains(entry.properties, finding.symptom.property) && !finding.accepted &&
                (entry.cause.empty() || entry.cause == finding.symptom.cause) &&
                any_of(finding.types, [&](const NamedType& type) { return entry.allows(type); }));
    }
    if (occurs || !result.shortfall.empty() || !entry.was_looked_for(result.report)) continue;
    std::vector<std::string> words = names_of(entry.properties);
    if (!entry.cause.empty()) words.push_back(entry.cause);
    words.insert(words.end(), entry.types.begin(), entry.types.end());
    result.stale_known_findings.push_back(joined(words) +
                                          (entry.note.empty() ? "" : " (" + entry.note + ")"));
  }
}

}  // namespace lockstep
