#include "properties/symptoms/symptom.hpp"

namespace lockstep {

bool alike(const Symptom& a, const Symptom& b) {
  return a.property == b.property && a.severity == b.severity && a.error_kind == b.error_kind &&
         (a.is_wrong_value() || a.cause == b.cause);
}

}  // namespace lockstep
