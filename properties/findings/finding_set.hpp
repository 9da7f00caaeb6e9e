#pragma once

#include <list>

#include "properties/findings/investigation.hpp"
#include "properties/findings/quarantine.hpp"

namespace lockstep {

/// Sorts the failures of a check into findings, one for each fault.
///
/// Shrinking every failure would take too long. So a failure joins a finding at once if
/// `same_fault` says that it could belong there, and if the finding's own case also fails at that
/// world and size. Any other failure is shrunk, and `same_fault` then decides on the shrunk case.
class FindingSet {
 public:
  /// The first four must outlive it. `on_confirmed` gets each new finding once it has been shrunk.
  FindingSet(CaseRunner& runner, const Scope& scope, const KnownFaults& known,
             const CompletedCalls& completed, std::function<void(const Finding&)> on_confirmed);
  FindingSet(const FindingSet&) = delete;
  FindingSet& operator=(const FindingSet&) = delete;
  ~FindingSet() { runner_.listener = {}; }

  /// Returns the finding that the failure belongs to. If this throws, the failure is kept unshrunk
  /// as a finding of its own, unless it may have been caused from outside.
  Finding& file(const Failure& failure, const SupportedCases& supported);
  /// Files a symptom of a training run whose calls show the finding's fault when they run alone.
  void file_consequence(Finding& finding, const Case& training, const Symptom& symptom);
  /// Files the violations that were met only in passing, such as while shrinking another failure.
  /// It stops once the check has failed, since they can then no longer change the verdict.
  void file_incidental_failures(const std::map<int, SupportedCases>& supported_by_world);
  /// Runs each finding's case in other worlds and with other arguments, to see where it passes.
  void survey(const std::map<int, SupportedCases>& supported_by_world);

  /// Whether there is a violation that no known finding accepts. Nothing can change the verdict
  /// after that, so the check may take short cuts.
  bool has_failed() const { return has_failed_; }
  bool has_finding(Severity at_least) const;
  /// Returns the number of findings that are warnings only because their operator was not named.
  std::size_t lenient_findings() const;
  /// Whether the target has been found to fail on very small or very large values.
  bool has_limited_range() const;
  /// Whether this hang belongs to a finding whose own hang has been waited out in full.
  bool explains_hang(const Case& tried, const Symptom& hang, const SupportedCases& supported);
  /// Whether the case would only repeat a hang, crash or error that is already filed.
  bool avoids(const Case& tried) const { return quarantine_.avoids(tried); }
  /// Returns the findings so far, violations first.
  std::vector<Finding> findings() const;

 private:
  /// A failure that was shrunk. Later failures are compared with it.
  struct Example : Investigated {
    /// A failure of this very fault was once turned away because the example passed at its size.
    /// The fault needs rare values or timing, so such a pass shows nothing.
    bool passes_by_luck = false;
    /// Whether the example fails, by world, nodes, communicator and count.
    std::map<std::tuple<int, Nodes, Group, std::size_t>, bool> fails_at{};
  };

  struct Entry {
    Finding finding;
    std::list<Example> examples;  ///< The finding's own first, and then those merged into it.
  };

  Entry* find_entry(const Case& tried, const Symptom& symptom, const SupportedCases& supported);
  bool belongs_to(Entry& entry, const Case& tried, const Symptom& symptom,
                  const SupportedCases& supported);
  bool is_present_in(Example& example, const Case& tried, const Symptom& symptom,
                     const SupportedCases& supported);
  bool fails_when_moved(const Finding& finding, const Case& where, Group group, std::size_t count,
                        const SupportedCases& supported);
  Entry* find_entry_of_earlier_call(const Failure& failure, const SupportedCases& supported);
  Entry& shrink_and_merge(const Failure& failure, const SupportedCases& supported);
  void adopt_warnings(Entry& newest, const SupportedCases& supported);
  void add_failure(Finding& finding, const Case& tried, const Symptom& symptom);
  void note_severity(const Finding& finding, const Occurrence& occurrence);
  bool is_accounted_for(const Failure& failure) const;

  bool is_lenient(const Finding& finding) const;
  Finding as_reported(Finding finding) const;

  CaseRunner& runner_;
  const Scope& scope_;
  const KnownFaults& known_;
  const CompletedCalls& completed_;
  std::function<void(const Finding&)> on_confirmed_;
  std::list<Entry> entries_;
  Quarantine quarantine_;
  bool has_failed_ = false;
  double investigating_work_ = 0;
  std::set<Occurrence> violations_met_;  ///< In any run so far, whatever it was for.
  std::vector<Failure> incidental_;      ///< The failures behind those, until they are filed.
};

}  // namespace lockstep
