#include "properties/findings/trigger.hpp"

#include <tuple>

namespace lockstep {

bool kindred(DType a, DType b) { return is_float(a) == is_float(b) || size_of(a) == size_of(b); }

Trigger::Trigger(const Finding& finding, const SupportedCases& supported) {
  if (finding.tried.training) return;
  example = call_at(finding.tried, finding.symptom);
  // What is left in a case that was not shrunk to the end says nothing.
  if (!finding.minimal) return;
  collective = example.collective != supported.collectives()[0];
  if (const auto& choices = supported.choices(example.collective); !choices.empty()) {
    type = example.type != choices[0].first;
    op = reduces(example.collective) && example.op != choices[0].second;
  }
  in_place = example.in_place;
  layout = example.layout != Layout{};
  inexact = example.family != Family::exact;
  group = std::any_of(finding.tried.calls.begin(), finding.tried.calls.end(),
                      [](const Call& call) { return call.group != Group::world; });
  sequence = finding.tried.executions() > 1;
}

bool Trigger::met_by(const Case& tried, const Call& call) const {
  const auto grouped = [](const Call& any) { return any.group != Group::world; };
  return (!collective || call.collective == example.collective) && (!in_place || call.in_place) &&
         (!inexact || call.family != Family::exact) &&
         (!group || std::any_of(tried.calls.begin(), tried.calls.end(), grouped));
}

bool Trigger::arithmetic_met_by(const Call& call) const {
  return (!type || kindred(call.type.dtype, example.type.dtype)) && (!op || call.op == example.op);
}

bool Trigger::same_as(const Trigger& other) const {
  const auto needs = [](const Trigger& t) {
    return std::tuple(t.collective, t.type || t.op, t.in_place, t.layout, t.group, t.sequence);
  };
  return needs(*this) == needs(other) &&
         (!collective || example.collective == other.example.collective);
}

}  // namespace lockstep
