#include "properties/findings/simulated_investigation.hpp"

#include "properties/cases/shrink.hpp"

namespace lockstep {
namespace {

/// So many other seeds are tried on a case, to learn whether its fault depends on them.
constexpr std::size_t sampled_seeds = 4;
/// A race may need many tries on a simpler case. One that is not found leaves the case larger.
constexpr std::size_t max_seeds_for_a_candidate = 8;
/// These multiply the usual work for an investigation. Every try needs fresh workers, and a
/// violation ends the check. A warning lets it go on, and there may be several.
constexpr double share_for_a_warning = 0.25;
constexpr double share_for_a_violation = 2;

class SimulatedInvestigation {
 public:
  SimulatedInvestigation(CaseRunner& runner, const SupportedCases& supported,
                         const Failure& failure, double max_work)
      : runner_(runner),
        supported_(supported),
        failure_(failure),
        last_work_(runner.effort().work + max_work * (failure.symptom.is_violation()
                                                          ? share_for_a_violation
                                                          : share_for_a_warning)),
        finding_{.symptom = failure.symptom, .tried = failure.tried} {}

  Investigated run() {
    if (isolate()) {
      shrink_case();
    } else if (failure_.symptom.maybe_external) {
      throw EnvironmentError(
          "a worker was stopped from outside, and its case passes when run again: " +
          failure_.symptom.message);
    }
    replay();
    if (describe_size(finding_.tried) != describe_size(failure_.tried))
      finding_.shrunk_from = describe_size(failure_.tried);
    finding_.needs_fresh_workers = true;
    return {finding_, Signature(finding_.tried, finding_.symptom)};
  }

 private:
  bool is_spent() const { return runner_.effort().work > last_work_; }

  bool fails(const Case& tried) {
    return runner_.run(tried, {.fresh = true}).find(failure_.symptom) != nullptr;
  }

  /// Tries the case as it is and with other seeds. The first that fails becomes the finding's.
  bool adopt_if_it_fails(const Case& tried, std::size_t seeds) {
    for (std::size_t i = 0; i < seeds && (i == 0 || !is_spent()); ++i) {
      const std::uint64_t salt = i == 0 ? salt_ : ++last_salt_;
      const Case seeded = salt == 0 ? tried : with_other_machine_seeds(tried, salt);
      const Verdict verdict = runner_.run(seeded, {.fresh = true});
      const Symptom* symptom = verdict.find(failure_.symptom);
      if (symptom == nullptr) continue;
      finding_.symptom = *symptom;
      salt_ = salt;
      unseeded_ = tried;
      finding_.tried = seeded;
      return true;
    }
    return false;
  }

  /// Finds a case that fails on fresh workers. The last resort, all that the workers had run, is
  /// the very run that failed.
  bool isolate() {
    if (adopt_if_it_fails(failure_.tried, max_seeds_for_a_candidate)) return true;
    Case whole = failure_.tried;
    whole.calls.insert(whole.calls.begin(), failure_.history.begin(), failure_.history.end());
    return !failure_.history.empty() && adopt_if_it_fails(whole, 1);
  }

  void shrink_case() {
    std::size_t failing = 0;
    for (std::size_t i = 0; i < sampled_seeds && !is_spent(); ++i)
      failing += fails(with_other_machine_seeds(unseeded_, ++last_salt_)) ? 1 : 0;
    // The rarer the failure, the more seeds it takes to say that a simpler case passes.
    const std::size_t seeds =
        failing == sampled_seeds ? 2 : max_seeds_for_a_candidate / (1 + failing / 2);
    const Case start = unseeded_;
    finding_.minimal =
        shrink(
            start, supported_, [&](const Case& tried) { return adopt_if_it_fails(tried, seeds); },
            [&] { return is_spent(); })
            .minimal;
  }

  /// Runs the case as a replay will, which also gives a wrong value its diagnosis.
  void replay() {
    const Verdict verdict = runner_.run(finding_.tried, {.fresh = true, .explain = true});
    const Symptom* symptom = verdict.find(failure_.symptom);
    if (symptom != nullptr) finding_.symptom = *symptom;
    finding_.reruns = 1;
    finding_.failed_reruns = symptom != nullptr ? 1 : 0;
  }

  CaseRunner& runner_;
  const SupportedCases& supported_;
  const Failure& failure_;
  double last_work_;  ///< The runner's work at which the search ends.
  Finding finding_;
  /// The finding's case is this one, with the seeds that `salt_` chooses. A salt of 0 leaves the
  /// case's own.
  Case unseeded_;
  std::uint64_t salt_ = 0;
  std::uint64_t last_salt_ = 0;
};

}  // namespace

Investigated investigate_simulated(CaseRunner& runner, const SupportedCases& supported,
                                   const Failure& failure, double max_work) {
  return SimulatedInvestigation(runner, supported, failure, max_work).run();
}

}  // namespace lockstep
