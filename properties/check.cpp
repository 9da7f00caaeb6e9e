#include "properties/check.hpp"

#include <cmath>

#include "collectives/support/random.hpp"
#include "collectives/support/stopwatch.hpp"
#include "properties/casebook.hpp"
#include "properties/generators.hpp"

namespace lockstep {
namespace {

constexpr std::size_t default_random_cases = 120;
/// A long run is skipped if the one before it shows that it would take longer than this.
constexpr double seconds_for_a_long_run = 4;
/// After so many random cases in a row that did not run, no more will.
constexpr std::size_t most_idle_draws = 300;

class Checker {
 public:
  Checker(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress)
      : scope_(scope),
        report_(report),
        progress_(progress),
        lab_(runner, scope.traffic_limit, scope.mistake) {}

  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  ~Checker() {
    report_.findings = casebook_.findings();
    report_.seconds = watch_.seconds();
  }

  void run() {
    // One rank has little to show, so it gets less of a limit than the others.
    const auto weight = [](int world) { return world == 1 ? 1.0 : 4.0; };
    double weight_left = 0;
    for (const int world : scope_.worlds) weight_left += weight(world);
    for (const int world : scope_.worlds) {
      check_world(world, weight(world) / weight_left);
      weight_left -= weight(world);
    }
  }

 private:
  /// The end of a part of the limit on cases or on time.
  struct Limit {
    std::size_t cases = SIZE_MAX;
    double seconds = HUGE_VAL;
  };

  Limit share_of_limit(double share) const {
    Limit limit;
    if (scope_.cases) {
      limit.cases = report_.cases + static_cast<std::size_t>(
                                        share * static_cast<double>(*scope_.cases - report_.cases));
    }
    if (scope_.seconds)
      limit.seconds = watch_.seconds() + share * (*scope_.seconds - watch_.seconds());
    return limit;
  }

  bool reached(const Limit& limit) const {
    return report_.cases >= limit.cases || watch_.seconds() >= limit.seconds ||
           (scope_.stop_at_first && !casebook_.empty());
  }

  void check_world(int world, double share) {
    Menu menu(scope_, lab_.runner().capabilities(), world);
    Random random(scope_.seed, static_cast<std::uint64_t>(world));
    const bool limited = scope_.cases || scope_.seconds;
    const Limit limit = share_of_limit(share);
    const Limit probe_limit = share_of_limit(share / 4);
    seconds_per_call_ = 0;

    // Under a limit the order is shuffled, so that what does run is an even sample of the sweep.
    std::vector<Planned> rest;
    std::vector<Planned> planned = probes(menu);
    if (limited) random.shuffle(planned);
    for (Planned& probe : planned) {
      if (reached(probe_limit)) {
        rest.push_back(std::move(probe));
      } else if (attempt(probe, menu) == Result::declined) {
        menu.decline(probe.tried.calls[0]);
      }
    }
    planned = sweep(menu);
    planned.insert(planned.end(), rest.begin(), rest.end());
    if (limited) {
      const auto long_runs =
          std::stable_partition(planned.begin(), planned.end(),
                                [](const Planned& p) { return p.stage != Stage::long_runs; });
      std::span others(planned.begin(), long_runs);
      random.shuffle(others);
      // There is just one, and reports and metrics show it.
      std::stable_partition(others.begin(), others.end(),
                            [](const Planned& p) { return p.stage == Stage::traffic; });
    }
    for (const Planned& next : planned) {
      if (reached(limit)) {
        report_.coverage.whole_sweep = false;
        return;
      }
      attempt(next, menu);
    }

    std::size_t idle = 0;
    for (std::size_t drawn = 0;
         (limited || drawn < default_random_cases) && idle < most_idle_draws && !reached(limit);
         ++drawn) {
      const auto tried = random_case(menu, random.next());
      const Stage stage = tried && tried->training ? Stage::training : Stage::random;
      idle = tried && attempt({stage, *tried}, menu) == Result::ran ? 0 : idle + 1;
    }
  }

  enum class Result { ran, declined, skipped };

  Result attempt(const Planned& planned, const Menu& menu) {
    Case tried = planned.tried;
    if (const char* reason = reason_to_skip(planned, menu)) {
      skip(tried, reason);
      return Result::skipped;
    }
    Verdict verdict = run_and_file(tried, menu);
    if (planned.stage == Stage::traffic && verdict.sent_bytes.empty() && verdict.symptoms.empty() &&
        !verdict.unsupported && lab_.runner().monitors()) {
      tried.monitored = true;
      verdict = run_and_file(tried, menu);
    }
    if (planned.stage == Stage::large) lab_.runner().discard();  // To give its memory back.
    if (verdict.unsupported) {
      skip(tried, unsupported);
      return Result::declined;
    }
    tally(planned.stage, tried, verdict);
    return Result::ran;
  }

  static constexpr const char* unsupported = "unsupported by the target";

  const char* reason_to_skip(const Planned& planned, const Menu& menu) {
    const Case& tried = planned.tried;
    for (const Call& call : tried.calls) {
      if (!menu.offers(call)) return unsupported;
    }
    if (casebook_.avoids(tried)) return "set aside, as they would repeat a hang, crash or error";
    if (planned.stage == Stage::long_runs &&
        seconds_per_call_ * static_cast<double>(tried.executions()) >
            std::max(seconds_for_a_long_run, scope_.seconds.value_or(0) / 10)) {
      return "too long a run for so slow a target (--time allows more)";
    }
    if (planned.stage == Stage::large) {
      // The buffers, and as much again for the target's own scratch.
      const std::size_t buffers = tried.calls[0].in_place ? 2 : 3;
      if (buffers * tried.bytes() * static_cast<std::size_t>(tried.ranks) >
          lab_.runner().free_memory()) {
        return "too large for the free memory";
      }
    }
    return nullptr;
  }

  Verdict run_and_file(const Case& tried, const Menu& menu) {
    if (progress_) progress_(report_, tried.ranks, false);
    const Stopwatch watch;
    const bool hasty = casebook_.has_hang();
    Verdict verdict = lab_.run(tried, {.hasty = hasty});
    if (tried.executions() >= 100)
      seconds_per_call_ = lab_.seconds() / static_cast<double>(tried.executions());
    if (verdict.symptoms.empty()) return verdict;

    const double seconds = watch.seconds();
    const std::vector<Call> history = lab_.history();
    if (progress_) progress_(report_, tried.ranks, true);
    for (const Symptom& symptom : verdict.symptoms) {
      const bool suspected = hasty && symptom.cause == "hang";
      if (!casebook_.file({tried, symptom, history, suspected}, menu, seconds))
        return lab_.run(tried, {});
    }
    return verdict;
  }

  void skip(const Case& tried, const char* reason) {
    ++report_.skips[reason];
    ++report_.properties[tried.training ? Property::gradient_equivalence : Property::result]
          .skipped;
  }

  void tally(Stage stage, const Case& tried, const Verdict& verdict) {
    report_.count(verdict);
    const bool alone = tried.ranks == 1 && scope_.worlds.back() > 1;
    if (!alone && (tried.training || tried.bytes() > 0)) ++report_.telling_cases;
    if (stage == Stage::traffic && !verdict.sent_bytes.empty()) {
      report_.traffic.push_back({tried.bytes(), verdict.sent_bytes, tried.monitored, verdict.sent});
    }

    Coverage& coverage = report_.coverage;
    ++coverage.stages[stage];
    coverage.worlds.insert(tried.ranks);
    coverage.largest_bytes = std::max(coverage.largest_bytes, tried.bytes());
    coverage.longest_run = std::max(coverage.longest_run, tried.executions());
    coverage.strict_cases += tried.strict ? 1 : 0;
    for (const Call& call : tried.calls) {
      coverage.collectives.insert(call.collective);
      coverage.types.insert(call.type);
      if (reduces(call.collective)) coverage.ops.insert(call.op);
      coverage.counts.insert(call.count);
      coverage.calls += call.repeat;
      coverage.in_place_calls += call.in_place ? call.repeat : 0;
    }
  }

  const Scope& scope_;
  CheckReport& report_;
  const CheckProgress& progress_;
  Stopwatch watch_;
  Lab lab_;
  Casebook casebook_{lab_};
  double seconds_per_call_ = 0;
};

}  // namespace

void CheckReport::count(const Verdict& verdict) {
  ++cases;
  std::set<Property> failed;
  for (const Symptom& symptom : verdict.symptoms) failed.insert(symptom.property);
  for (const Property property : every<Property>()) {
    Tally& tally = properties[property];
    if (failed.contains(property)) ++tally.failed;
    if (failed.contains(property) || verdict.checked.contains(property)) {
      ++tally.cases;
    } else if (verdict.unchecked.contains(property)) {
      ++tally.skipped;
    }
  }
}

std::size_t CheckReport::skipped_cases() const {
  std::size_t sum = 0;
  for (const auto& [reason, count] : skips) sum += count;
  return sum;
}

void check(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress) {
  Checker(runner, scope, report, progress).run();
}

}  // namespace lockstep
