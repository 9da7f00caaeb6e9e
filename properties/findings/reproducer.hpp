#pragma once

#include "properties/findings/case_runner.hpp"
#include "properties/findings/finding.hpp"

namespace lockstep {

/// The way to make one symptom show again: on which workers, and with how many tries. Shrinking,
/// counting reruns and trying a finding's case elsewhere all go through it, so that they agree on
/// what it means for a case to fail or to pass.
class Reproducer {
 public:
  /// What came of running a case with several sets of inputs.
  struct Result {
    /// It ran with every set, showed no symptom at all, and the symptom's property was judged.
    bool passed = false;
    std::optional<Failure> failure{};  ///< The first run that showed the symptom.
  };

  struct Reruns {
    std::size_t total = 0;
    std::size_t failed = 0;
  };

  /// The runner must outlive it.
  Reproducer(CaseRunner& runner, const Finding& finding);

  /// Whether each failure takes a new launch, or seconds of work.
  bool is_costly() const { return is_costly_; }

  /// Finds a case that fails by itself on fresh workers, and notes whether it needs those. It tries
  /// the failure's own case, that case after what its workers had run, and that case many times.
  std::optional<Case> isolate(const Failure& failure);

  /// Runs the case once.
  std::optional<Symptom> run(const Case& tried) const;
  /// Where tries are cheap, the case must fail several times in a row. Otherwise a race would be
  /// shrunk until it hardly ever shows.
  std::optional<Symptom> run_until_sure(const Case& tried) const;
  /// Runs the case as a replay would: on fresh workers, with the user's own timeout, and with a
  /// full diagnosis.
  std::optional<Symptom> run_as_replay(const Case& tried) const;
  /// Runs the case with several sets of inputs, since a few elements can come out right by luck.
  Result run_with_many_inputs(Case tried) const;
  /// Returns the symptom with its full diagnosis, or nothing, for each of several new input sets.
  std::vector<std::optional<Symptom>> diagnose_with_other_inputs(Case tried) const;
  /// Runs the case often enough to tell whether it fails every time.
  Reruns count_reruns(const Case& tried) const;

  bool fresh_workers;  ///< The fault depends on what the workers have run before.
  /// Hangs are not waited out. That makes any slow case look like one, so a result that is shown to
  /// the user must not rest on it.
  bool short_timeout = false;

 private:
  bool gives_up_early() const;
  bool is_cheap() const { return !is_costly_ && !fresh_workers; }
  std::optional<Symptom> run(const Case& tried, const CaseRunner::Trial& trial) const;

  CaseRunner& runner_;
  Symptom symptom_;
  bool is_costly_;
};

/// Returns the case without the calls that came after the symptom.
Case cut_after(Case tried, const Symptom& symptom);

}  // namespace lockstep
