#include "properties/quarantine.hpp"

namespace lockstep {
namespace {

/// Counts in one band tend to take one path through an algorithm.
int band_of(const Call& call, int world) {
  const auto ranks = static_cast<std::size_t>(world);
  if (call.count < ranks) return call.count == 0 ? 0 : 1;
  const std::size_t bytes = call.bytes(world);
  const int size = bytes <= (2 << 10) ? 1 : bytes <= (256 << 10) ? 2 : 3;
  return 2 * size + (call.count % ranks == 0 ? 0 : 1);
}

}  // namespace

void Quarantine::record(const Finding& finding, const Case& tried, const Symptom& symptom) {
  worlds_.insert(tried.ranks);
  if (tried.training) return;
  const Call& call = call_at(tried, symptom);
  const bool guard = symptom.property == Property::memory && symptom.cause == "out-of-bounds";
  strikes_.push_back({band_of(call, tried.ranks), tried.strict && finding.tried.strict,
                      guard ? std::optional(call.layout.edge) : std::nullopt});
}

bool Quarantine::avoids(const Trigger& trigger, const Case& tried, bool everywhere) const {
  if (worlds_.empty() || !(everywhere || worlds_.contains(tried.ranks))) return false;
  if (tried.training) return !trigger.group && !trigger.op;
  if (trigger.sequence && tried.executions() == 1 && !everywhere) return false;
  return std::any_of(tried.calls.begin(), tried.calls.end(), [&](const Call& call) {
    if (!trigger.met_by(tried, call) || !trigger.arithmetic_met_by(call)) return false;
    return everywhere || std::any_of(strikes_.begin(), strikes_.end(), [&](const Strike& strike) {
             return strike.band == band_of(call, tried.ranks) &&
                    (!strike.strict_only || tried.strict) &&
                    strike.edge.value_or(call.layout.edge) == call.layout.edge;
           });
  });
}

}  // namespace lockstep
