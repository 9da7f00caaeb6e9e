#include "collectives/causes/property.hpp"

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

}  // namespace lockstep
