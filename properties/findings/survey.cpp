#include "properties/findings/survey.hpp"

namespace lockstep {
namespace {

/// A few elements can pass by luck, so a pass takes this many sets of inputs.
constexpr int input_sets = 12;

class Survey {
 public:
  Survey(CaseRunner& case_runner, const SupportedCases& supported, Finding& finding,
         Owner owner = {})
      : case_runner_(case_runner),
        supported_(supported),
        finding_(finding),
        owner_(std::move(owner)) {}

  /// Whether the finding's case, so changed, runs and shows no symptom, or is another finding's.
  template <class Change>
  bool passes(Change change) {
    Case tried = finding_.tried;
    change(tried);
    const auto offered = [&](const Call& call) { return supported_.offers(call); };
    if (!make_valid(tried) || !std::all_of(tried.calls.begin(), tried.calls.end(), offered))
      return false;
    const bool once = tried.training || tried.monitored || finding_.needs_fresh_workers ||
                      tried.executions() * tried.bytes() > 1 << 20;
    for (int sets = once ? 1 : input_sets; sets > 0; --sets) {
      const Verdict verdict = case_runner_.run(tried, {.fresh = finding_.needs_fresh_workers});
      if (const Symptom* symptom = verdict.find(finding_.symptom)) {
        Finding* owner = owner_ ? owner_(tried, *symptom) : nullptr;
        (owner != nullptr ? *owner : finding_).record(tried, *symptom);
        return owner != nullptr && owner != &finding_;
      }
      if (!verdict.symptoms.empty() || !verdict.checked.contains(finding_.symptom.property))
        return false;
      for (Call& call : tried.calls) call.seed += call.repeat;
    }
    return true;
  }

  template <class Change>
  bool passes_with_calls(Change change) {
    return passes(
        [&](Case& tried) { std::for_each(tried.calls.begin(), tried.calls.end(), change); });
  }

  void try_reductions() {
    const Call own = call_at(finding_.tried, finding_.symptom);
    for (const auto& choice : supported_.choices(own.collective)) {
      const NamedType& type = choice.first;
      const Op op = choice.second;
      if (op == own.op && !finding_.types.contains(type)) {
        // The fault may go by the count or by the bytes.
        const bool spared = passes_with_calls([&](Call& call) { call.type = type; }) &&
                            passes_with_calls([&](Call& call) {
                              const std::size_t size = size_of(type.dtype);
                              call.count =
                                  (call.count * size_of(call.type.dtype) + size - 1) / size;
                              call.type = type;
                            });
        finding_.needs_type = finding_.needs_type || spared;
      }
      if (type == own.type && reduces(own.collective) && !finding_.ops.contains(op) &&
          passes_with_calls([&](Call& call) { call.op = op; })) {
        finding_.needs_op = true;
      }
    }
  }

  template <class Test>
  bool was_seen(Test test) const {
    return std::any_of(
        finding_.occurrences.begin(), finding_.occurrences.end(),
        [&](const Occurrence& seen) { return !seen.where.training && test(seen.where); });
  }

  void try_collectives_and_placement() {
    for (const Collective collective : supported_.collectives()) {
      if (!was_seen([&](const CallProfile& where) { return where.collective == collective; }) &&
          passes_with_calls([&](Call& call) { call.collective = collective; })) {
        finding_.needs_collective = true;
      }
    }
    const bool other = !call_at(finding_.tried, finding_.symptom).in_place;
    finding_.needs_placement = !was_seen([&](const CallProfile& where) {
      return where.has(Condition::in_place) == other;
    }) && passes_with_calls([&](Call& call) { call.in_place = other; });
  }

 private:
  CaseRunner& case_runner_;
  const SupportedCases& supported_;
  Finding& finding_;
  Owner owner_;
};

/// A pass shows nothing of a race, and a case of gigabytes is too dear to repeat.
bool can_survey(const Finding& finding) {
  return !finding.intermittent() && !finding.tried.is_large();
}

}  // namespace

void survey_world(CaseRunner& case_runner, const SupportedCases& supported, Finding& finding) {
  if (can_survey(finding) && !finding.worlds.contains(supported.world()) &&
      Survey(case_runner, supported, finding).passes([&](Case& tried) {
        tried.ranks = supported.world();
      })) {
    finding.passing_worlds.insert(supported.world());
  }
}

void survey_arguments(CaseRunner& case_runner, const SupportedCases& supported, Finding& finding,
                      const Owner& owner) {
  if (!can_survey(finding) || finding.tried.training) return;
  Survey survey(case_runner, supported, finding, owner);
  survey.try_reductions();
  survey.try_collectives_and_placement();
}

void survey_inputs(CaseRunner& case_runner, Finding& finding) {
  Case tried = finding.tried;
  if (!can_survey(finding) || tried.bytes() == 0) return;
  const bool costly =
      finding.symptom.needs_restart || finding.needs_fresh_workers || tried.monitored;
  for (int sets = costly ? 2 : input_sets; sets > 0; --sets) {
    for (Call& call : tried.calls) call.seed += call.repeat;
    const Verdict verdict =
        case_runner.run(tried, {.fresh = finding.needs_fresh_workers, .explain = true});
    if (const Symptom* symptom = verdict.find(finding.symptom)) {
      finding.causes.insert(symptom->cause);
    } else {
      finding.needs_values = true;
    }
  }
}

}  // namespace lockstep
