#pragma once

#include "collectives/support/stopwatch.hpp"
#include "properties/check.hpp"
#include "properties/findings/triage.hpp"

namespace lockstep {

/// Runs and files the cases of a check on simulated GPUs, and keeps account of its budget. A case
/// with a race is run again with other seeds, in search of a run in which the race does harm.
class SimulatedTrials {
 public:
  /// What became of one case.
  struct Tried {
    bool ran = false;
    bool failed = false;  ///< It had some symptom, even if only a warning.
    double work = 0;      ///< Without any search or shrinking that it led to.
    std::vector<sim::LaunchShape> launches{};
  };

  /// All five must outlive this object.
  SimulatedTrials(Runner& runner, const Scope& scope, CheckReport& report,
                  const CheckProgress& progress, const KnownFaults& known);
  SimulatedTrials(const SimulatedTrials&) = delete;
  SimulatedTrials& operator=(const SimulatedTrials&) = delete;
  /// Puts the findings in the report.
  ~SimulatedTrials();

  SupportedCases& supported(int world) { return supported_.at(world); }
  /// Runs the case unless the check is over, and even then if it `is_needed` and only time is up.
  Tried attempt(Stage stage, const Case& tried, bool fresh = false, bool is_needed = false);
  /// Files the races that did no harm as warnings, and completes the findings.
  void finish();

  /// The work that the whole check may take, in the units of `CaseRunner::Effort::work`.
  double budget() const { return budget_; }
  /// The work of the cases so far, without searches and shrinking.
  double work() const { return work_; }
  /// The share of the budget, or of `--cases` or `--time`, that has been used.
  double share_used() const;
  /// Whether a finding has settled the verdict.
  bool is_settled() const;
  /// Whether the verdict is settled, or the user's limit is reached.
  bool is_over() const;

 private:
  bool is_out_of_cases() const { return scope_.cases && report_.cases >= *scope_.cases; }
  Verdict run(Stage stage, const Case& tried, bool fresh);
  void file(const Case& tried, Verdict verdict);
  void search_seeds(const Case& racy, bool fresh, double max_work);
  void file_probe(const Case& probe, const Verdict& verdict);

  const Scope& scope_;
  CheckReport& report_;
  const CheckProgress& progress_;
  Stopwatch watch_;
  CaseRunner runner_;
  FindingSet findings_;
  Triage triage_{runner_, findings_, report_.coverage.completed};
  std::map<int, SupportedCases> supported_;

  double budget_;
  double work_ = 0;
  double search_work_ = 0;
  std::uint64_t last_salt_ = 0;
  std::set<std::string> racy_sites_;
  std::vector<Failure> harmless_;  ///< The races and uninitialised reads of runs that passed.
};

}  // namespace lockstep
