#include "properties/symptoms/symptom.hpp"

namespace lockstep {

const Spellings& spellings(Property) {
  static const Spellings known{
      "property",
      {"result", "replica-identity", "traffic", "memory", "termination", "protocol",
       "repeatability", "gradient-equivalence", "shard-weighting", "training-equivalence"}};
  return known;
}

const Spellings& spellings(Severity) {
  static const Spellings known{"severity", {"violation", "warning"}};
  return known;
}

bool alike(const Symptom& a, const Symptom& b) {
  return a.property == b.property && a.severity == b.severity && a.error_kind == b.error_kind &&
         (a.is_wrong_value() || a.cause == b.cause);
}

}  // namespace lockstep
