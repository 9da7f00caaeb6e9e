#include "collectives/prover/proof.hpp"

namespace lockstep {

const Spellings& spellings(Obligation) {
  static const Spellings known{
      "obligation",
      {"bounds", "matching", "progress", "races", "provenance", "replica-identity", "traffic"}};
  return known;
}

bool Proof::holds(Obligation obligation) const {
  return examined.contains(obligation) &&
         std::none_of(flaws.begin(), flaws.end(), [&](const Flaw& flaw) {
           return flaw.obligation == obligation && !flaw.warning;
         });
}

bool Proof::has_violation() const {
  return std::any_of(flaws.begin(), flaws.end(), [](const Flaw& flaw) { return !flaw.warning; });
}

}  // namespace lockstep
