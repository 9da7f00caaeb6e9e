#pragma once

#include <list>
#include <map>

#include "properties/findings/investigation.hpp"
#include "properties/findings/quarantine.hpp"
#include "properties/findings/trigger.hpp"

namespace lockstep {

/// Sorts a check's symptoms into findings, one for each fault.
///
/// A symptom belongs to a finding if its case has the finding's trigger, and if a control fails
/// too: the finding's own case, at the symptom's world and size. A control that passes shows that
/// something else is wrong there, so one fault cannot hide another.
class FindingSet {
 public:
  /// All three must outlive it.
  FindingSet(CaseRunner& case_runner, const Scope& scope, const CompletedCalls& completed);
  FindingSet(const FindingSet&) = delete;
  FindingSet& operator=(const FindingSet&) = delete;
  ~FindingSet() { case_runner_.listener = {}; }

  /// Returns the finding that the failure is put down to. If this throws, the failure is kept as it
  /// is, unless it may have come from outside.
  Finding& file(const Failure& failure, const SupportedCases& supported);
  /// For a symptom of training, whose calls show the finding's fault when they are run alone.
  void file_consequence(Finding& finding, const Case& training, const Symptom& symptom);
  /// Files the violations that were met only on the way, while shrinking for example, as long as
  /// the verdict depends on them.
  void file_strays(const std::map<int, SupportedCases>& supported_by_world);
  /// Finds out where each fault is absent.
  void survey(const std::map<int, SupportedCases>& supported_by_world);

  /// There is a violation that the user does not know of. Nothing can change the verdict now, so
  /// the check may take short cuts.
  bool has_failed() const { return has_failed_; }
  bool has_finding(Severity at_least) const;
  /// Whether a finding with a hang that was waited out would explain this one.
  bool expects(const Case& tried, const Symptom& hang, const SupportedCases& supported);
  bool avoids(const Case& tried) const { return quarantine_.avoids(tried); }
  std::vector<Finding> findings() const;

 private:
  struct Entry {
    Finding finding;
    Trigger trigger;
    std::string first_guess;  ///< At the cause, before shrinking, as other cases have it.
    bool loose = false;       ///< It cannot be told apart from others of its property.
    bool elusive = false;     ///< A control has passed by luck, so it needs rare values or timing.
    std::map<std::tuple<int, std::size_t, Reduction>, bool> controls{};
  };

  Entry* explanation(const Case& tried, const Symptom& symptom, const SupportedCases& supported);
  bool explains(Entry& entry, const Case& tried, const Symptom& symptom,
                const SupportedCases& supported);
  bool shares_arithmetic(Entry& entry, const Case& tried, const Symptom& symptom,
                         const SupportedCases& supported);
  /// Whether the finding's own case still fails with these changes.
  bool control(Entry& entry, int ranks, std::size_t count, const Reduction& reduction,
               const SupportedCases& supported);
  void narrow_trigger(Entry& entry, const SupportedCases& supported);
  Entry* twin_of(const Entry& entry);
  /// Hands the newest finding the earlier warnings that it explains.
  void adopt_warnings(const SupportedCases& supported);
  Entry* earlier_stop_in(const Failure& failure, const SupportedCases& supported);
  Entry& open_entry(const Failure& failure, const SupportedCases& supported);
  void absorb(Finding& finding, const Case& tried, const Symptom& symptom);
  void note_severity(const Finding& finding, const Occurrence& occurrence);
  bool is_accounted_for(const Failure& stray) const;

  CaseRunner& case_runner_;
  const Scope& scope_;
  const CompletedCalls& completed_;
  std::list<Entry> entries_;
  Quarantine quarantine_;
  bool has_failed_ = false;
  double investigating_work_ = 0;
  std::set<Occurrence> met_;  ///< Every violation so far, whatever it was run for.
  std::vector<Failure> strays_;
};

}  // namespace lockstep
