#include "properties/check.hpp"

#include <cmath>

#include "collectives/support/random.hpp"
#include "collectives/support/stopwatch.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/graph_cases.hpp"
#include "properties/cases/limits.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/cases/sample.hpp"
#include "properties/cases/training_calls.hpp"
#include "properties/cases/view_cases.hpp"
#include "properties/findings/triage.hpp"
#include "properties/simulated_check.hpp"

namespace lockstep {
namespace {

constexpr std::size_t default_random_cases = 120;
/// Under `--time`, one long run of calls may take this, or a tenth of the limit if that is more.
constexpr double seconds_for_a_long_run = 4;
/// With `Scope::stop_at`, about this many cases still run after the first finding, so that the
/// fault's other symptoms are seen.
constexpr std::size_t cases_after_stop = 40;
/// If this many random cases in a row are skipped, the target supports too little to go on.
constexpr std::size_t max_skips_in_a_row = 300;
/// In each world, a slow target gets this much `slow_work_of` for the sweep, and then for random
/// cases.
constexpr double work_for_a_sample = 1.6;
constexpr double work_for_random_cases = 0.2;
/// Each hang must be waited for, so a sample that has failed ends once this many cases have hung.
constexpr std::size_t max_hangs_in_a_sample = 12;

class Checker {
 public:
  Checker(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress,
          const KnownFaults& known)
      : scope_(scope),
        report_(report),
        progress_(progress),
        case_runner_(runner, scope.traffic_limit),
        findings_(case_runner_, known, report.coverage.completed),
        earlier_start_up_(runner.start_up_seconds()) {}

  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  ~Checker() {
    for (Finding& finding : findings_.findings()) report_.findings.push_back(std::move(finding));
    report_.seconds = watch_.seconds();
  }

  void run() {
    // A world of one rank can show few faults, so it gets a smaller share of any limit.
    const auto weight = [](int world) { return world == 1 ? 1.0 : 4.0; };
    double weight_left = 0;
    for (const int world : scope_.worlds) weight_left += weight(world);
    for (const int world : scope_.worlds) {
      check_world(world, weight(world) / weight_left);
      weight_left -= weight(world);
    }
    report_.coverage.whole_sweep = !left_out_;
    findings_.survey(supported_by_world_);
    findings_.file_incidental_failures(supported_by_world_);
  }

 private:
  /// The totals of cases and seconds at which one part of the check has used up its share.
  struct Limit {
    std::size_t cases = SIZE_MAX;
    double seconds = HUGE_VAL;
  };

  Limit share_of_limit(double share) {
    Limit limit;
    if (scope_.cases) {
      limit.cases = report_.cases + static_cast<std::size_t>(
                                        share * static_cast<double>(*scope_.cases - report_.cases));
    }
    if (scope_.seconds)
      limit.seconds = seconds_spent() + share * (*scope_.seconds - seconds_spent());
    return limit;
  }

  /// Start-up is left out, since one slow launch could use up the limit and leave a world
  /// unchecked.
  double working_seconds() {
    return watch_.seconds() - (case_runner_.runner().start_up_seconds() - earlier_start_up_);
  }
  /// Investigating is left out too, so that one failure does not cut short the search for others.
  double seconds_spent() { return working_seconds() - investigating_seconds_; }

  bool is_stopping() const { return scope_.stop_at && findings_.has_finding(*scope_.stop_at); }

  bool is_sample() {
    return case_runner_.runner().capabilities().slow && !scope_.cases && !scope_.seconds;
  }
  bool has_hung_enough() {
    return is_sample() && findings_.has_failed() && hung_cases_ >= max_hangs_in_a_sample;
  }

  /// A single rank only copies, so it counts for nothing if a larger world was asked for.
  bool is_alone(int world) const { return world == 1 && scope_.worlds.back() > 1; }

  bool reached(const Limit& limit) {
    return report_.cases >= limit.cases || seconds_spent() >= limit.seconds || is_stopping() ||
           has_hung_enough();
  }

  /// Returns what must be judged by the end of this world. Under `--time` that includes the world
  /// itself, however short the limit is.
  NamedByUser named_in(int world) const {
    NamedByUser named = scope_.named;
    if (scope_.seconds && !contains(named.worlds, world)) named.worlds.push_back(world);
    return named;
  }

  /// Whether the case must run even if its world has used up its share of the limit. `all_judged`
  /// says that every world, type, operator and collective that the user named has been judged.
  bool is_needed(const PlannedCase& planned, const NamedByUser& named, bool all_judged) const {
    const int world = planned.tried.ranks;
    const Coverage& coverage = report_.coverage;
    const auto later_worlds = static_cast<std::size_t>(
        std::count_if(named.worlds.begin(), named.worlds.end(), [&](int w) { return w > world; }));
    if (is_stopping() || (scope_.cases && report_.cases + later_worlds >= *scope_.cases))
      return false;
    if (planned.stage == Stage::large) return !coverage.stages.contains(Stage::large);
    if (planned.stage == Stage::graphs && planned.tried.bytes() > 0 && !is_alone(world) &&
        !coverage.graph_worlds.contains(world))
      return true;
    if (planned.stage == Stage::traffic && !scope_.traffic_limit.empty() &&
        !coverage.traffic_limit_checked)
      return true;
    return !all_judged && planned.stage != Stage::long_runs &&
           coverage.judged.needs(planned.tried, named);
  }

  void check_world(int world, double share) {
    left_out_ = left_out_ || is_stopping();
    if (is_stopping() || has_hung_enough()) return;
    SupportedCases& supported =
        supported_by_world_.try_emplace(world, scope_, case_runner_.runner().capabilities(), world)
            .first->second;
    Random random(scope_.seed, static_cast<std::uint64_t>(world));
    const bool limited = scope_.cases || scope_.seconds;
    const Limit limit = share_of_limit(share);
    const Limit probe_limit = share_of_limit(share / 4);
    seconds_per_call_ = 0;

    // Under a limit the order is shuffled, so that what does run is an even sample of the sweep.
    std::vector<PlannedCase> rest;
    std::vector<PlannedCase> planned = probes(supported);
    if (limited) random.shuffle(planned);
    for (PlannedCase& probe : planned) {
      if (reached(probe_limit)) {
        rest.push_back(std::move(probe));
      } else {
        attempt(probe, supported);
      }
    }
    planned = lossy_cases(supported);
    std::ranges::move(sweep(supported), std::back_inserter(planned));
    std::ranges::move(graph_cases(supported), std::back_inserter(planned));
    std::ranges::move(view_cases(supported), std::back_inserter(planned));
    if (is_sample()) {
      // A single rank can show few faults.
      const double max_work = is_alone(world) ? work_for_a_sample / 16 : work_for_a_sample;
      planned = sample_of(std::move(planned), max_work, random.next());
      left_out_ = report_.coverage.sampled_as_slow = true;
    }
    planned.insert(planned.end(), rest.begin(), rest.end());
    if (limited) {
      const auto long_runs =
          std::stable_partition(planned.begin(), planned.end(),
                                [](const PlannedCase& p) { return p.stage != Stage::long_runs; });
      std::span others(planned.begin(), long_runs);
      random.shuffle(others);
      // Reports and metrics depend on the one case that measures traffic, and training on those
      // that try a codec's range. So they go first.
      std::stable_partition(others.begin(), others.end(), [](const PlannedCase& p) {
        return p.stage == Stage::traffic || p.stage == Stage::range;
      });
    }
    run_planned(planned, supported, limit);

    std::size_t idle = 0;
    double work = 0;
    for (std::size_t drawn = 0;
         (limited || drawn < default_random_cases) && idle < max_skips_in_a_row && !reached(limit);
         ++drawn) {
      const auto tried = random_case(supported, random.next());
      if (is_sample() && tried) work += slow_work_of(*tried);
      if (work > work_for_random_cases) break;
      const Stage stage = tried && tried->training ? Stage::training : Stage::random;
      idle = tried && attempt({stage, *tried}, supported, false) ? 0 : idle + 1;
    }
  }

  void run_planned(std::vector<PlannedCase>& planned, SupportedCases& supported,
                   const Limit& limit) {
    // What the user named comes first, so that the rest cannot use up a small number of cases.
    std::vector<bool> done(planned.size());
    for (PlannedCase& one : planned) declare_lossy(one.tried, supported.capabilities().lossy);
    const NamedByUser named = named_in(supported.world());
    const auto is_all_judged = [&] { return report_.coverage.judged.missing(named).empty(); };
    bool all_judged = is_all_judged();
    for (std::size_t i = 0; (scope_.cases || scope_.seconds) && i < planned.size(); ++i) {
      if (!is_needed(planned[i], named, all_judged)) continue;
      done[i] = true;
      if (attempt(planned[i], supported)) all_judged = is_all_judged();
    }
    const std::size_t stride = planned.size() / cases_after_stop + 1;
    for (std::size_t i = 0; i < planned.size(); ++i) {
      if (done[i]) continue;
      const Stage stage = planned[i].stage;
      const bool in_last_sample = is_stopping() && stage != Stage::long_runs &&
                                  (i % stride == 0 || stage == Stage::training);
      if (!reached(limit) || in_last_sample) {
        attempt(planned[i], supported);
      } else {
        left_out_ = true;
      }
    }
  }

  /// Runs and files the case. Returns false if it was skipped.
  bool attempt(PlannedCase planned, SupportedCases& supported, bool in_sweep = true) {
    Case& tried = planned.tried;
    declare_lossy(tried, supported.capabilities().lossy);
    fit_to_limits(tried, supported.capabilities());
    if (const char* reason = reason_to_skip(planned, supported)) {
      const bool is_supported = reason != unsupported && reason != cannot_train &&
                                reason != cannot_capture && reason != views_reason_.c_str();
      left_out_ = left_out_ || (in_sweep && is_supported);
      report_.skip(tried, reason);
      return false;
    }
    Verdict verdict = run_and_file(tried, supported);
    if (planned.stage == Stage::traffic && verdict.sent_bytes.empty() && verdict.symptoms.empty() &&
        !verdict.unsupported && case_runner_.runner().monitors()) {
      tried.monitored = true;
      verdict = run_and_file(tried, supported);
    }
    if (planned.stage == Stage::large) case_runner_.runner().discard();  // To give its memory back.
    if (!verdict.declined_form.empty() && !tried.has_strided_view()) {
      report_.skip(tried, "other communicators, which it does not take");
      return false;
    }
    if (!verdict.declined_form.empty()) {
      if (views_reason_.empty())
        views_reason_ = "strided views, which it does not take: " + verdict.declined_form;
      worlds_without_views_.insert(tried.ranks);
      report_.skip(tried, views_reason_.c_str());
      return false;
    }
    if (verdict.unsupported) {
      for (const Call& call : tried.calls) {
        if (call.group != Group::halves && call.count > 0) supported.decline(call);
      }
      report_.skip(tried, unsupported);
      return false;
    }
    report_.add(planned.stage, tried, verdict, is_alone(tried.ranks));
    findings_.file_incidental_failures(supported_by_world_);
    return true;
  }

  static constexpr const char* unsupported = "unsupported by the target";
  static constexpr const char* cannot_train =
      "training, which was not judged because its calls cannot keep to the target's limits";
  static constexpr const char* cannot_capture =
      "CUDA graphs, which are unsupported where ranks share one GPU in a cooperative launch";

  const char* reason_to_skip(const PlannedCase& planned, const SupportedCases& supported) {
    const Case& tried = planned.tried;
    for (const Call& call : tried.calls) {
      if (!supported.offers(call)) return unsupported;
    }
    if (tried.has_strided_view() && worlds_without_views_.contains(tried.ranks))
      return views_reason_.c_str();
    if (tried.training && !is_within_limits(tried, supported.capabilities())) return cannot_train;
    if (tried.training && findings_.has_limited_range())
      return "training, whose gradients may lie outside the range that works";
    if (tried.has_graph() && !case_runner_.runner().captures_graphs(tried.ranks))
      return cannot_capture;
    if (findings_.avoids(tried) ||
        (tried.training && findings_.has_finding(Severity::violation) &&
         findings_.avoids(plain_calls_of_training(tried, supported.capabilities())))) {
      return "set aside, as they would repeat a hang, crash or error";
    }
    if (planned.stage == Stage::long_runs && scope_.seconds &&
        seconds_per_call_ * static_cast<double>(tried.executions()) >
            std::max(seconds_for_a_long_run, *scope_.seconds / 10)) {
      return "too long a run for this --time";
    }
    if (planned.stage == Stage::large) {
      // One more buffer is allowed for the target's own scratch. Python gets a copy of each.
      const std::size_t own = tried.calls[0].in_place ? 1 : 2;
      const std::size_t buffers = (supported.capabilities().slow ? 2 * own : own) + 1;
      if (buffers * tried.bytes() * static_cast<std::size_t>(tried.ranks) >
          case_runner_.runner().free_memory()) {
        return "too large for the free memory";
      }
    }
    return nullptr;
  }

  Verdict run_and_file(const Case& tried, const SupportedCases& supported) {
    if (progress_) progress_(report_, tried.ranks, false);
    const double began = working_seconds();
    Verdict verdict = triage_.run(tried, supported);
    const double ended = working_seconds();
    if (verdict.hang() != nullptr) ++hung_cases_;
    if (tried.executions() >= 100)
      seconds_per_call_ = (ended - began) / static_cast<double>(tried.executions());

    if (progress_ && !verdict.symptoms.empty()) progress_(report_, tried.ranks, true);
    triage_.file(tried, verdict, supported);
    if (!verdict.symptoms.empty()) investigating_seconds_ += working_seconds() - ended;
    return verdict;
  }

  const Scope& scope_;
  CheckReport& report_;
  const CheckProgress& progress_;
  Stopwatch watch_;
  CaseRunner case_runner_;
  FindingSet findings_;
  Triage triage_{case_runner_, findings_, report_.coverage.completed};
  std::map<int, SupportedCases> supported_by_world_;  ///< Of the worlds so far.
  bool left_out_ = false;  ///< Some of the sweep that the target supports has not run.
  std::set<int> worlds_without_views_;
  std::string views_reason_;  ///< The reason to give for skipping strided views there.
  std::size_t hung_cases_ = 0;
  double earlier_start_up_;
  double investigating_seconds_ = 0;
  double seconds_per_call_ = 0;
};

}  // namespace

void check(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress,
           const KnownFaults& known) {
  if (runner.capabilities().simulated)
    return check_simulated(runner, scope, report, progress, known);
  Checker(runner, scope, report, progress, known).run();
}

}  // namespace lockstep
