#include "properties/findings/survey.hpp"

#include "properties/cases/limits.hpp"
#include "properties/findings/reproducer.hpp"

namespace lockstep {
namespace {

class Survey {
 public:
  Survey(CaseRunner& runner, const SupportedCases& supported, Finding& finding,
         FindOwner find_owner = {})
      : reproducer_(runner, finding),
        supported_(supported),
        finding_(finding),
        find_owner_(std::move(find_owner)) {}

  /// Whether the finding's fault is absent from its case after this change. That is so if the case
  /// passes, or if it fails because of another finding.
  bool is_absent_after(const std::function<void(Case&)>& change) {
    Case tried = finding_.tried;
    change(tried);
    const auto offered = [&](const Call& call) { return supported_.offers(call); };
    if (!make_valid(tried)) return false;
    fit_to_limits(tried, supported_.capabilities());
    if (!std::all_of(tried.calls.begin(), tried.calls.end(), offered)) return false;
    const auto [passed, failure] = reproducer_.run_with_many_inputs(tried);
    if (!failure || reproducer_.short_timeout) return passed;
    Finding* owner = find_owner_ ? find_owner_(failure->tried, failure->symptom) : nullptr;
    (owner != nullptr ? *owner : finding_).record(failure->tried, failure->symptom);
    return owner != nullptr && owner != &finding_;
  }

  /// A hang that is not waited out is only a suspicion, so it is then listed neither way.
  Survey& without_waiting(bool is_so) {
    reproducer_.short_timeout = is_so;
    return *this;
  }

  void try_types_and_operators() {
    const Call own = call_at(finding_.tried, finding_.symptom);
    for (const Reduction& choice : supported_.choices(own.collective)) {
      const NamedType& type = choice.first;
      const Op op = choice.second;
      if (op == own.op && !finding_.types.contains(type) && is_absent_with(type))
        finding_.needs_type = true;
      if (type == own.type && reduces(own.collective) && !finding_.ops.contains(op) &&
          is_absent_after_each([&](Call& call) { call.op = op; })) {
        finding_.needs_op = true;
      }
    }
  }

  void try_collectives_and_placement() {
    for (const Collective collective : supported_.collectives()) {
      if (!was_seen([&](const CallProfile& where) { return where.collective == collective; }) &&
          is_absent_after_each([&](Call& call) { call.collective = collective; })) {
        finding_.needs_collective = true;
      }
    }
    const bool other = !call_at(finding_.tried, finding_.symptom).in_place;
    finding_.needs_placement = !was_seen([&](const CallProfile& where) {
      return where.has(Condition::in_place) == other;
    }) && is_absent_after_each([&](Call& call) { call.in_place = other; });
  }

 private:
  /// Makes the change to every call of the case.
  bool is_absent_after_each(const std::function<void(Call&)>& change) {
    return is_absent_after(
        [&](Case& tried) { std::for_each(tried.calls.begin(), tried.calls.end(), change); });
  }

  /// The fault may go by the number of elements or by the number of bytes, so both are tried.
  bool is_absent_with(const NamedType& type) {
    const std::size_t size = size_of(type.dtype);
    return is_absent_after_each([&](Call& call) { call.type = type; }) &&
           is_absent_after_each([&](Call& call) {
             call.count = (call.count * size_of(call.type.dtype) + size - 1) / size;
             call.type = type;
           });
  }

  bool was_seen(const std::function<bool(const CallProfile&)>& test) const {
    return std::any_of(
        finding_.occurrences.begin(), finding_.occurrences.end(),
        [&](const Occurrence& seen) { return !seen.where.training && test(seen.where); });
  }

  Reproducer reproducer_;
  const SupportedCases& supported_;
  Finding& finding_;
  FindOwner find_owner_;
};

/// A pass shows nothing about a race, and a case of gigabytes or a shutdown takes too long to
/// repeat.
bool can_survey(const Finding& finding) {
  return !finding.intermittent() && !finding.tried.is_large() && !finding.tried.shuts_down;
}

}  // namespace

void survey_world(CaseRunner& runner, const SupportedCases& supported, Finding& finding,
                  bool has_failed) {
  const int world = supported.world();
  // A few machine seeds cannot show that a race is absent from a world.
  if (supported.capabilities().simulated) return;
  // A layout of nodes belongs to one world, and the user may have allowed no other way to run.
  if (!finding.tried.nodes.empty() || !contains(supported.scope().worlds, world)) return;
  if (can_survey(finding) && !finding.worlds.contains(world) &&
      Survey(runner, supported, finding)
          .without_waiting(has_failed && finding.symptom.is_hang())
          .is_absent_after([&](Case& tried) { tried.ranks = world; })) {
    finding.passing_worlds.insert(world);
  }
}

void survey_arguments(CaseRunner& runner, const SupportedCases& supported, Finding& finding,
                      const FindOwner& find_owner) {
  if (!can_survey(finding) || finding.tried.training) return;
  Survey survey(runner, supported, finding, find_owner);
  survey.try_types_and_operators();
  survey.try_collectives_and_placement();
}

void survey_inputs(CaseRunner& runner, Finding& finding) {
  if (!can_survey(finding) || finding.tried.bytes() == 0) return;
  for (const auto& symptom :
       Reproducer(runner, finding).diagnose_with_other_inputs(finding.tried)) {
    if (symptom) finding.causes.insert(symptom->cause);
    finding.needs_values = finding.needs_values || !symptom;
  }
}

}  // namespace lockstep
