#include "properties/findings/investigation.hpp"

#include <utility>

#include "properties/cases/shrink.hpp"

namespace lockstep {
namespace {

/// Shrinking a fault that depends on a long history could otherwise take thousands.
constexpr std::size_t most_restarts_to_shrink = 150;

/// The case without all that came after the symptom.
Case cut_at(Case tried, const Symptom& symptom) {
  if (tried.training) return tried;
  tried.calls.resize(symptom.moment.call + 1);
  tried.calls.back().repeat = std::min(tried.calls.back().repeat, symptom.moment.repetition + 1);
  return tried;
}

class Investigation {
 public:
  Investigation(CaseRunner& case_runner, const SupportedCases& supported, const Failure& failure,
                const Bounds& bounds, double work)
      : case_runner_(case_runner),
        supported_(supported),
        failure_(failure),
        bounds_(bounds),
        work_(work),
        finding_{.symptom = failure.symptom, .tried = failure.tried} {}

  Finding run() {
    std::optional<Case> reproducer;
    try {
      reproducer = reproduce();
    } catch (const EnvironmentError& error) {
      throw EnvironmentError(failure_.symptom.message + "; and then " + error.what());
    }
    if (!reproducer && failure_.symptom.maybe_external) {
      throw EnvironmentError(
          "a worker or its network was stopped from outside, and its case passes when run again: " +
          failure_.symptom.message);
    }
    if (reproducer && !settle(*reproducer)) {
      if (finding_.tried.executions() == 1 && std::exchange(short_timeout_, false)) {
        // Shrinking took a slow case for a hang.
        settle(*reproducer);
      } else if (!costly() && !finding_.needs_fresh_workers) {
        // Shrinking leant on state that the used workers had, so it must be done on fresh ones.
        finding_.needs_fresh_workers = true;
        finding_.needs_fresh_workers = settle(*reproducer);
      }
    }
    count_reruns();
    if (describe_size(finding_.tried) != describe_size(failure_.tried)) {
      finding_.shrunk_from = describe_size(failure_.tried);
    }
    look_nearby();
    return finding_;
  }

 private:
  /// Each try takes a launch, or seconds.
  bool costly() const {
    return failure_.symptom.needs_restart || failure_.tried.monitored || failure_.tried.is_large();
  }

  std::optional<Symptom> attempt(const Case& tried, const CaseRunner::Trial& trial) {
    const Verdict verdict = case_runner_.run(tried, trial);
    const Symptom* symptom = verdict.find(failure_.symptom);
    return symptom != nullptr ? std::optional(*symptom) : std::nullopt;
  }

  std::optional<Symptom> attempt(const Case& tried) {
    return attempt(tried, {.fresh = finding_.needs_fresh_workers, .short_timeout = short_timeout_});
  }

  /// A case that fails by itself on fresh workers: the one that failed, that one after what its
  /// workers had run, or that one many times over.
  std::optional<Case> reproduce() {
    std::vector<Case> suspects{failure_.tried};
    if (!failure_.tried.training && !failure_.tried.monitored) {
      const std::vector<Call>& history = failure_.history;
      const auto after = [&](std::size_t calls) {
        Case longer = failure_.tried;
        longer.calls.insert(longer.calls.begin(),
                            history.end() - static_cast<std::ptrdiff_t>(calls), history.end());
        return longer;
      };
      Case repeated = failure_.tried;
      for (std::size_t times = 1;
           times < 32 && repeated.executions() * repeated.bytes() < (8 << 20) &&
           repeated.executions() < 200;
           ++times) {
        for (Call call : failure_.tried.calls) {
          call.seed += 1000 * times;
          repeated.calls.push_back(call);
        }
      }
      if (history.size() > 4) suspects.push_back(after(4));
      suspects.push_back(repeated);
      if (!history.empty()) suspects.push_back(after(history.size()));
    }

    for (const Case& suspect : suspects) {
      const auto symptom = attempt(suspect, {.fresh = true, .short_timeout = short_timeout_});
      if (!symptom) continue;
      // The ranks that run ahead may be part of the fault, so the cut must be tried too.
      for (const Case& tried : {cut_at(suspect, *symptom), suspect}) {
        if (costly() ? tried == suspect || attempt(tried) : attempt(tried) && attempt(tried))
          return tried;
      }
      if (attempt(cut_at(suspect, *symptom), {.fresh = true, .short_timeout = short_timeout_})) {
        finding_.needs_fresh_workers = true;
        return cut_at(suspect, *symptom);
      }
    }
    return std::nullopt;
  }

  /// Shrinks, and keeps the result if it fails on fresh workers. Else the finding keeps `start`.
  bool settle(const Case& start) {
    const auto still_fails = [&](const Case& tried) {
      if (bounds_.avoided(tried)) return false;
      const auto symptom = attempt(tried);
      // Three times, or a race would be shrunk until it hardly ever shows.
      const bool cheap = !costly() && !finding_.needs_fresh_workers;
      return symptom && (!cheap || (attempt(tried) && attempt(tried))) &&
             !bounds_.explained(tried, *symptom);
    };
    const CaseRunner::Effort before = case_runner_.effort();
    const Shrunk shrunk = shrink(start, supported_, still_fails, [&] {
      return case_runner_.effort().work - before.work > work_ ||
             case_runner_.effort().restarts - before.restarts > most_restarts_to_shrink;
    });
    for (const Case* tried : {&shrunk.tried, &start}) {
      // With no haste, so that the case that is shown has broken the user's own limit.
      auto symptom = attempt(*tried, {.fresh = true, .explain = true});
      // A race that ends its workers cannot be tried three times while shrinking, so it is here.
      for (int more = costly() && tried->executions() > 1 ? 2 : 0; !symptom && more > 0; --more) {
        symptom = attempt(*tried, {.explain = true});
      }
      if (!symptom) continue;
      finding_.tried = cut_at(*tried, *symptom);
      if (finding_.tried != *tried &&
          !attempt(finding_.tried, {.fresh = true, .short_timeout = short_timeout_}))
        finding_.tried = *tried;
      finding_.symptom = *std::move(symptom);
      confirmed_ = true;
      finding_.minimal = tried == &shrunk.tried && shrunk.minimal;
      return tried == &shrunk.tried;
    }
    return false;
  }

  void count_reruns() {
    const bool quick = !costly() && !finding_.needs_fresh_workers;
    const double work_before = case_runner_.effort().work;
    const auto enough = [&] {
      if (!finding_.intermittent())
        return finding_.reruns >= (quick ? 5 : finding_.tried.executions() > 1 ? 3 : 1);
      const bool dear = finding_.needs_fresh_workers || (costly() && finding_.failed_reruns > 2) ||
                        case_runner_.effort().work - work_before > 1;
      return finding_.reruns >= (dear ? 4 : 20);
    };
    while (!enough()) {
      ++finding_.reruns;
      const bool explain = !confirmed_ && finding_.failed_reruns == 0;
      const auto symptom = attempt(finding_.tried, {.fresh = finding_.needs_fresh_workers,
                                                    .short_timeout = short_timeout_ && !explain,
                                                    .explain = explain});
      if (!symptom) continue;
      if (explain) finding_.symptom = *symptom;
      ++finding_.failed_reruns;
    }
  }

  void look_nearby() {
    if (finding_.tried.executions() != 1 || finding_.intermittent() || finding_.tried.monitored ||
        finding_.tried.is_large())
      return;
    const std::size_t restarts_before = case_runner_.effort().restarts;
    const std::size_t count = finding_.tried.calls[0].count;
    for (const int distance : {-1, 1, 2, -2, 3, -3, 4, 5}) {
      Case near = finding_.tried;
      near.calls[0].count += static_cast<std::size_t>(distance);
      if (std::cmp_less(count, -distance) || bounds_.avoided(near) ||
          !supported_.offers(near.calls[0]))
        continue;
      if (case_runner_.effort().restarts - restarts_before > 2) break;
      // Other values too, since a few elements can pass by luck.
      Verdict verdict;
      for (int seeds = 0; seeds < 12 && verdict.symptoms.empty(); ++seeds, ++near.calls[0].seed) {
        verdict = case_runner_.run(near, {.fresh = finding_.needs_fresh_workers && seeds == 0,
                                          .short_timeout = short_timeout_});
      }
      // A hang that was not waited out is only a suspicion, so it is not listed.
      if (verdict.find(failure_.symptom) != nullptr && !short_timeout_) {
        finding_.failing_counts.push_back(near.calls[0].count);
      } else if (verdict.symptoms.empty() && !verdict.unsupported) {
        finding_.passing_counts.push_back(near.calls[0].count);
      }
    }
    std::sort(finding_.failing_counts.begin(), finding_.failing_counts.end());
    std::sort(finding_.passing_counts.begin(), finding_.passing_counts.end());
  }

  CaseRunner& case_runner_;
  const SupportedCases& supported_;
  const Failure& failure_;
  const Bounds& bounds_;
  double work_;
  /// Haste makes any slow case look like a hang, so it serves only in the search for a hang.
  bool short_timeout_ = failure_.symptom.is_hang();
  bool confirmed_ = false;  ///< The finding's case has failed again, with a full diagnosis.
  Finding finding_;
};

}  // namespace

Finding investigate(CaseRunner& case_runner, const SupportedCases& supported,
                    const Failure& failure, const Bounds& bounds, double work) {
  return Investigation(case_runner, supported, failure, bounds, work).run();
}

}  // namespace lockstep
