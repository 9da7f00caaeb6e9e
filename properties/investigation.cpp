#include "properties/investigation.hpp"

#include <utility>

#include "collectives/support/stopwatch.hpp"
#include "properties/shrink.hpp"

namespace lockstep {
namespace {

/// The case without all that came after the symptom.
Case cut_at(Case tried, const Symptom& symptom) {
  if (tried.training) return tried;
  tried.calls.resize(symptom.moment.call + 1);
  tried.calls.back().repeat = std::min(tried.calls.back().repeat, symptom.moment.repetition + 1);
  return tried;
}

class Investigation {
 public:
  Investigation(Lab& lab, const Menu& menu, const Failure& failure, const Bounds& bounds,
                double seconds)
      : lab_(lab),
        menu_(menu),
        failure_(failure),
        bounds_(bounds),
        seconds_(seconds),
        finding_{.symptom = failure.symptom, .tried = failure.tried} {}

  std::optional<Finding> run() {
    if (failure_.hasty && !attempt(failure_.tried, {.fresh = true})) return std::nullopt;
    decltype(reproduce()) reproducer;
    try {
      reproducer = reproduce();
    } catch (const EnvironmentError& error) {
      throw EnvironmentError(failure_.symptom.message + "; and then " + error.what());
    }
    if (reproducer) {
      if (!settle(*reproducer) && !costly() && !finding_.needs_fresh_workers) {
        // Shrinking leant on state that the used workers had, so it must be done on fresh ones.
        finding_.needs_fresh_workers = true;
        settle(*reproducer);
      }
    } else if (failure_.symptom.maybe_external) {
      throw EnvironmentError(
          "a worker or its network was stopped from outside, and its case passes when run again: " +
          failure_.symptom.message);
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
    return failure_.symptom.spoils || failure_.tried.monitored || failure_.tried.is_large();
  }
  double seconds_left() const { return seconds_ - watch_.seconds(); }

  std::optional<Symptom> attempt(const Case& tried, const Lab::Trial& trial) {
    for (Symptom& symptom : lab_.run(tried, trial).symptoms) {
      if (alike(symptom, failure_.symptom)) return std::move(symptom);
    }
    return std::nullopt;
  }

  std::optional<Symptom> attempt(const Case& tried) {
    return attempt(tried, {.fresh = finding_.needs_fresh_workers, .hasty = true});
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
      const auto symptom = attempt(suspect, {.fresh = true, .hasty = true});
      if (!symptom) continue;
      // The ranks that run ahead may be part of the fault, so the cut must be tried too.
      for (const Case& tried : {cut_at(suspect, *symptom), suspect}) {
        if (costly() ? tried == suspect || attempt(tried) : attempt(tried) && attempt(tried))
          return tried;
      }
      if (attempt(cut_at(suspect, *symptom), {.fresh = true, .hasty = true})) {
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
    const Shrunk shrunk = shrink(start, menu_, still_fails, seconds_left());
    for (const Case* tried : {&shrunk.tried, &start}) {
      // A hang has been waited out once in full already, so haste is enough here.
      auto symptom = attempt(*tried, {.fresh = true, .hasty = true, .explain = true});
      // A race that ends its workers cannot be tried three times while shrinking, so it is here.
      for (int more = costly() && tried->executions() > 1 ? 2 : 0; !symptom && more > 0; --more) {
        symptom = attempt(*tried, {.hasty = true, .explain = true});
      }
      if (!symptom) continue;
      finding_.tried = cut_at(*tried, *symptom);
      if (finding_.tried != *tried && !attempt(finding_.tried, {.fresh = true, .hasty = true}))
        finding_.tried = *tried;
      finding_.symptom = *std::move(symptom);
      finding_.minimal = tried == &shrunk.tried && shrunk.minimal;
      return tried == &shrunk.tried;
    }
    return false;
  }

  void count_reruns() {
    const Stopwatch watch;
    const bool quick = !costly() && !finding_.needs_fresh_workers;
    const auto enough = [&] {
      if (!finding_.intermittent())
        return finding_.reruns >= (quick ? 5 : finding_.tried.calls.size() > 1 ? 3 : 1);
      return finding_.reruns >= 20 || (finding_.reruns >= 3 && watch.seconds() > 1.5);
    };
    while (!enough()) {
      ++finding_.reruns;
      const auto symptom =
          attempt(finding_.tried, {.fresh = finding_.needs_fresh_workers,
                                   .hasty = true,
                                   .explain = !finding_.minimal && finding_.failed_reruns == 0});
      if (!symptom) continue;
      if (!finding_.minimal && finding_.failed_reruns == 0) finding_.symptom = *symptom;
      ++finding_.failed_reruns;
    }
  }

  void look_nearby() {
    if (finding_.tried.executions() != 1 || finding_.intermittent() || finding_.tried.monitored ||
        finding_.tried.is_large())
      return;
    const Stopwatch watch;
    const std::size_t count = finding_.tried.calls[0].count;
    for (const int distance : {-1, 1, 2, -2, 3, -3, 4, 5}) {
      Case near = finding_.tried;
      near.calls[0].count += static_cast<std::size_t>(distance);
      if (std::cmp_less(count, -distance) || bounds_.avoided(near) || !menu_.offers(near.calls[0]))
        continue;
      if (watch.seconds() > 1) break;
      // Other values too, since a few elements can pass by luck.
      Verdict verdict;
      for (int seeds = 0; seeds < 4 && verdict.symptoms.empty(); ++seeds, ++near.calls[0].seed) {
        verdict =
            lab_.run(near, {.fresh = finding_.needs_fresh_workers && seeds == 0, .hasty = true});
      }
      const auto same = [&](const Symptom& symptom) { return alike(symptom, failure_.symptom); };
      if (std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(), same)) {
        finding_.failing_counts.push_back(near.calls[0].count);
      } else if (verdict.symptoms.empty() && !verdict.unsupported) {
        finding_.passing_counts.push_back(near.calls[0].count);
      }
    }
    std::sort(finding_.failing_counts.begin(), finding_.failing_counts.end());
    std::sort(finding_.passing_counts.begin(), finding_.passing_counts.end());
  }

  Lab& lab_;
  const Menu& menu_;
  const Failure& failure_;
  const Bounds& bounds_;
  double seconds_;
  Stopwatch watch_;
  Finding finding_;
};

}  // namespace

std::optional<Finding> investigate(Lab& lab, const Menu& menu, const Failure& failure,
                                   const Bounds& bounds, double seconds) {
  return Investigation(lab, menu, failure, bounds, seconds).run();
}

}  // namespace lockstep
