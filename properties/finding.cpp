#include "properties/finding.hpp"

namespace lockstep {

std::optional<Severity> Finding::severity_of(Property property) const {
  const auto breaks = [&](const Symptom& any) { return any.property == property; };
  if (!breaks(symptom) && std::none_of(other_symptoms.begin(), other_symptoms.end(), breaks))
    return std::nullopt;
  return symptom.severity;
}

bool alike(const Symptom& a, const Symptom& b) {
  const bool any_cause = a.property == Property::result && a.severity == Severity::violation;
  return a.property == b.property && a.severity == b.severity && (any_cause || a.cause == b.cause);
}

}  // namespace lockstep
