#include "properties/selftest/audit.hpp"

#include <array>

#include <fmt/core.h>

namespace lockstep {
namespace {

bool gives_wrong_values(const Planted& fault) {
  return !contains(
      std::array{Property::traffic, Property::memory, Property::termination, Property::protocol},
      fault.property);
}

/// Whether the symptom's cause and message agree with the description of the planted fault.
bool is_true_of(const Planted& fault, const Symptom& symptom) {
  const std::string cause = name_of(symptom.cause);
  if (cause == fault.cause) return symptom.message.find(fault.detail) != std::string::npos;
  // A generic cause says only that a value is wrong, which the oracle has already shown.
  return contains(fault.other_causes, cause) ||
         (info_of(symptom.cause).generic &&
          (gives_wrong_values(fault) || contains(fault.other_causes, "wrong-value")));
}

/// Whether the case shows the finding's symptom. Several seeds are tried where that is cheap,
/// because a fault may show only on some inputs. It does not use Reproducer, whose work it audits.
bool shows_symptom(CaseRunner& case_runner, const Finding& finding, Case tried) {
  make_valid(tried);
  // A single run does not know that the check has made such a violation a warning.
  Symptom symptom = finding.symptom;
  if (std::ranges::any_of(tried.calls, &Call::is_mpi_only)) symptom.severity = Severity::violation;
  for (int sets = finding.needs_fresh_workers || tried.training ? 1 : 12; sets > 0; --sets) {
    const CaseRunner::Trial trial{.fresh = finding.needs_fresh_workers,
                                  .short_timeout = finding.symptom.is_hang()};
    if (case_runner.run(tried, trial).find(symptom) != nullptr) return true;
    for (Call& call : tried.calls) ++call.seed;
  }
  return false;
}

/// Reruns the finding's case, and the counts and world sizes that it says pass or fail. Adds a
/// sentence to `untrue` for each one that behaves otherwise.
void recheck_cases(const Finding& finding, CaseRunner& case_runner,
                   std::vector<std::string>& untrue) {
  if (!shows_symptom(case_runner, finding, finding.tried)) untrue.emplace_back("its case passes");
  for (const bool failing : {true, false}) {
    for (const std::size_t count : failing ? finding.failing_counts : finding.passing_counts) {
      Case near = finding.tried;
      near.calls[0].count = count;
      if (shows_symptom(case_runner, finding, near) != failing)
        untrue.push_back(fmt::format("it {} at count {}", failing ? "passes" : "fails", count));
    }
  }
  for (const int world : finding.passing_worlds) {
    Case elsewhere = finding.tried;
    elsewhere.ranks = world;
    if (shows_symptom(case_runner, finding, elsewhere))
      untrue.push_back(fmt::format("it fails in a world of {}", world));
  }
}

}  // namespace

std::vector<std::string> untrue_statements(const Planted& fault, const Finding& finding,
                                           CaseRunner* case_runner) {
  std::vector<std::string> untrue;
  std::vector<Symptom> symptoms = finding.other_symptoms;
  symptoms.push_back(finding.symptom);
  for (const Symptom& symptom : symptoms) {
    if (!is_true_of(fault, symptom))
      untrue.push_back(
          fmt::format("the fault is not {}: {}", name_of(symptom.cause), symptom.message));
  }
  const std::string text = finding.symptom.message + joined(finding.symptom.notes, "\n");
  if (finding.has_violation() && text.find(fault.evidence) == std::string::npos)
    untrue.push_back(fmt::format("it does not say '{}'", fault.evidence));
  if (finding.intermittent() && !fault.is_race)
    untrue.emplace_back("the fault is not intermittent");
  if (case_runner != nullptr && !fault.is_race) recheck_cases(finding, *case_runner, untrue);
  return untrue;
}

}  // namespace lockstep
