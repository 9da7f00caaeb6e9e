#pragma once

#include "collectives/support/stopwatch.hpp"
#include "properties/cases/passes.hpp"
#include "properties/check_progress.hpp"
#include "properties/findings/triage.hpp"

namespace lockstep {

/// Runs and files the cases of a check, or counts them as skipped, and keeps account of the time.
class Trials {
 public:
  /// All five must outlive this object.
  Trials(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress,
         const KnownFaults& known);
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  /// Puts the findings in the report.
  ~Trials();

  /// The cases that follow belong to this pass. Returns what the target supports in it.
  SupportedCases& begin(const CheckPass& pass);
  /// Returns nothing if the case was skipped. Skipping one that is `in_sweep` leaves that
  /// incomplete.
  std::optional<Verdict> attempt(PlannedCase planned, bool in_sweep = true);
  /// Makes sure that the next case is not blamed for what a lenient one has done to the workers.
  void end_lenient_cases();
  /// Runs the pass's traffic case again with the library's monitoring, if it needs that. It comes
  /// last, because it takes a launch of its own.
  void run_monitored_case();
  /// Completes the findings.
  void finish();

  const FindingSet& findings() const { return findings_; }
  Runner& runner() { return case_runner_.runner(); }
  /// Whether some case that the target supports was skipped.
  bool has_skipped() const { return has_skipped_; }
  std::size_t launches() const { return case_runner_.effort().restarts; }
  std::size_t hung_cases() const { return hung_cases_; }
  /// Whether a case of this pass has ended its workers.
  bool has_stopped_in_pass() const { return has_stopped_in_pass_; }
  /// Whether a shutdown could show anything new. After other trouble it would only repeat that.
  bool shutdown_is_worth_trying() const { return !has_had_trouble_; }
  /// A single rank only copies, so it counts for nothing if a larger world was asked for.
  bool is_alone(int world) const { return world == 1 && scope_.worlds.back() > 1; }

  double wall_seconds() const { return watch_.seconds(); }
  /// Start-up is left out, since one slow launch could use up a limit and leave a world unchecked.
  double working_seconds() {
    return watch_.seconds() - (runner().start_up_seconds() - earlier_start_up_);
  }
  /// Investigating is left out too, so that one failure does not cut short the search for others.
  double seconds_spent() { return working_seconds() - investigating_seconds_; }

 private:
  bool is_lenient(const Case& tried) const;
  const char* reason_to_skip(const PlannedCase& planned);
  const char* reason_to_skip_long_run(const Case& tried) const;
  Verdict run_and_file(const Case& tried);
  bool should_monitor(const PlannedCase& planned, const Verdict& verdict);
  bool skip_if_declined(const Case& tried, const Verdict& verdict);
  void note_symptoms(const Case& tried, const Verdict& verdict);
  void follow_growth(const Case& tried, const Verdict& verdict);

  const Scope& scope_;
  CheckReport& report_;
  const CheckProgress& progress_;
  Stopwatch watch_;
  CaseRunner case_runner_;
  FindingSet findings_;
  Triage triage_{case_runner_, findings_, report_.coverage.completed};
  std::map<int, SupportedCases> supported_by_world_;  ///< Of the worlds so far.
  CheckPass pass_;
  SupportedCases* supported_ = nullptr;
  bool has_skipped_ = false;
  std::set<int> worlds_without_views_;
  std::string views_reason_;  ///< The reason to give for skipping strided views there.
  std::size_t hung_cases_ = 0;
  bool has_stopped_in_pass_ = false;
  bool has_had_trouble_ = false;
  std::size_t lenient_stops_ = 0;
  bool lenient_case_failed_ = false;
  std::optional<PlannedCase> case_to_monitor_;
  std::size_t monitored_layouts_ = 0;
  std::set<std::string> leaks_;  ///< The `error_kind` of each leak that has been found.
  std::size_t long_runs_for_leaks_ = 0;
  double earlier_start_up_;
  double investigating_seconds_ = 0;
  double seconds_per_call_ = 0;
};

}  // namespace lockstep
