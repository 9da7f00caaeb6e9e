#include "properties/findings/finding.hpp"

namespace lockstep {

Occurrence::Occurrence(const Case& tried, const Symptom& symptom)
    : property(symptom.property),
      severity(symptom.severity),
      cause(symptom.cause),
      error_kind(symptom.error_kind),
      guess(symptom.guess),
      wrong_elements(symptom.wrong_elements),
      where(tried, symptom) {}

void Finding::record(const Case& failed, const Symptom& shown) {
  const CallProfile& where = occurrences.emplace(failed, shown).first->where;
  worlds.insert(where.world);
  types.insert(where.type);
  if (reduces(where.collective)) ops.insert(where.op);
}

bool Finding::has_violation() const {
  return symptom.is_violation() ||
         std::any_of(occurrences.begin(), occurrences.end(),
                     [](const Occurrence& seen) { return seen.severity == Severity::violation; });
}

std::optional<Severity> Finding::severity_of(Property property) const {
  const auto breaks = [&](const Symptom& any) { return any.property == property; };
  if (!breaks(symptom) && std::none_of(other_symptoms.begin(), other_symptoms.end(), breaks))
    return std::nullopt;
  return symptom.severity;
}

}  // namespace lockstep
