#pragma once

#include "properties/findings/finding_set.hpp"
#include "properties/judges/support_log.hpp"

namespace lockstep {

/// Runs the cases of a check, and turns their verdicts into failures for a FindingSet.
class Triage {
 public:
  /// All three must outlive it. It adds the calls that ran to their end to `completed`.
  Triage(CaseRunner& runner, FindingSet& findings, CompletedCalls& completed);

  Verdict run(const Case& tried, const SupportedCases& supported);
  /// Files each symptom of the verdict that `run` has just returned. If the target has contradicted
  /// its earlier answer on what it supports, that symptom is added to the verdict.
  void file(const Case& tried, Verdict& verdict, const SupportedCases& supported);

 private:
  /// Returns the finding of each symptom.
  std::vector<Finding*> file_calls(const Case& tried, Verdict& verdict,
                                   const SupportedCases& supported);
  void file_training(const Case& tried, const Verdict& verdict, const SupportedCases& supported);
  void note_completed(const Case& tried, const Verdict& verdict);

  CaseRunner& runner_;
  FindingSet& findings_;
  CompletedCalls& completed_;
  SupportLog support_;
  std::set<int> worlds_with_hangs_;
};

}  // namespace lockstep
