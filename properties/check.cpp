#include "properties/check.hpp"

#include <cmath>

#include "collectives/support/random.hpp"
#include "properties/budget.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/graph_cases.hpp"
#include "properties/cases/lone_rank_cases.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/cases/mpi_cases.hpp"
#include "properties/cases/registered_cases.hpp"
#include "properties/cases/sample.hpp"
#include "properties/cases/view_cases.hpp"
#include "properties/simulated_check.hpp"
#include "properties/threshold_check.hpp"

namespace lockstep {
namespace {

constexpr std::size_t default_random_cases = 120;
constexpr std::size_t random_cases_in_a_light_pass = 15;
/// With `Scope::stop_at`, about this many cases still run after the first finding, so that the
/// fault's other symptoms are seen.
constexpr std::size_t cases_after_stop = 40;
/// If this many random cases in a row are skipped, the target supports too little to go on.
constexpr std::size_t max_skips_in_a_row = 300;
/// In each world, a Python target gets this much `slow_work_of` for the sweep, and then for random
/// cases.
constexpr double work_for_a_sample = 1.6;
constexpr double work_for_random_cases = 0.2;
/// Each hang must be waited for, so a sample that has failed ends once this many cases have hung.
constexpr std::size_t max_hangs_in_a_sample = 12;

/// In a check that samples a slow target, the sweep leaves the rest of a pass's time to thresholds,
/// MPI's other reductions and random cases.
constexpr double share_for_the_sweep = 0.7;

class Checker {
 public:
  Checker(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress,
          const KnownFaults& known)
      : scope_(scope),
        report_(report),
        capabilities_(runner.capabilities()),
        trials_(runner, scope, report, progress, known) {}

  void run() {
    for (std::vector<CheckPass> left; !(left = passes_left()).empty();
         passes_done_.push_back(left[0])) {
      if (is_stopping() || has_hung_enough() || lacks_time_for(left[0])) {
        leave_out();
      } else {
        check_pass(left[0]);
      }
    }
    report_.coverage.whole_sweep = !left_out_ && !trials_.has_skipped();
    trials_.finish();
  }

 private:
  using Limit = Budget::Limit;

  /// The list grows once the target asks for its node, which it may do in any call.
  std::vector<CheckPass> passes_left() const {
    std::vector<CheckPass> passes =
        passes_of(scope_, capabilities_, report_.coverage.behaviour.asks_for_nodes);
    std::erase_if(passes, [&](const CheckPass& pass) { return contains(passes_done_, pass); });
    return passes;
  }

  bool has_users_limit() const { return scope_.cases || scope_.seconds; }

  bool is_stopping() const {
    return scope_.stop_at && trials_.findings().has_finding(*scope_.stop_at);
  }
  bool is_sample() const { return capabilities_.slow && !has_users_limit() && !scope_.whole_sweep; }
  bool has_hung_enough() const {
    return is_sample() && trials_.findings().has_failed() &&
           trials_.hung_cases() >= max_hangs_in_a_sample;
  }

  /// When time is short, each world keeps its first layout of nodes, unless the check has failed.
  bool lacks_time_for(const CheckPass& pass) {
    if (!pass.light || !scope_.seconds_before_sampling) return false;
    const auto is_layout_there = [&](const CheckPass& done) {
      return done.world == pass.world && !done.nodes.empty();
    };
    return budget_.is_out_of_time() ||
           (budget_.is_short() && std::ranges::any_of(passes_done_, is_layout_there));
  }

  bool reached(const Limit& limit) {
    // Each hang or crash costs a launch, so a light pass of a check that has failed ends at its
    // first.
    const bool has_shown_enough =
        trials_.has_stopped_in_pass() &&
        ((is_light_ && trials_.findings().has_failed()) || budget_.is_out_of_time());
    return report_.cases >= limit.cases || trials_.seconds_spent() >= limit.seconds ||
           is_stopping() || has_hung_enough() || has_shown_enough;
  }

  /// Does the same, and notes that the sweep is incomplete if so.
  bool must_leave_out(const Limit& limit) {
    const bool is_reached = reached(limit);
    if (is_reached) leave_out();
    return is_reached;
  }

  void leave_out() {
    left_out_ = true;
    if (scope_.seconds_before_sampling && !trials_.findings().has_failed())
      report_.coverage.sampled_as_slow = true;
  }

  /// Returns what must be judged by the end of this world. Under a limit of time that includes the
  /// world itself, however short the limit is.
  NamedByUser named_in(int world) const {
    NamedByUser named = scope_.named;
    if ((scope_.seconds || scope_.seconds_before_sampling) && !contains(named.worlds, world))
      named.worlds.push_back(world);
    return named;
  }

  /// Whether the case must run even if its world has used up its share of the limit. `all_judged`
  /// says that every world, type, operator and collective that the user named has been judged.
  bool is_needed(const PlannedCase& planned, const CheckPass& pass, const NamedByUser& named,
                 bool all_judged) const {
    const int world = pass.world;
    const Coverage& coverage = report_.coverage;
    const auto later_worlds = static_cast<std::size_t>(
        std::count_if(named.worlds.begin(), named.worlds.end(), [&](int w) { return w > world; }));
    if (is_stopping() || (scope_.cases && report_.cases + later_worlds >= *scope_.cases))
      return false;
    if (planned.stage == Stage::large) return !coverage.stages.contains(Stage::large);
    if (planned.stage == Stage::graphs && planned.tried.bytes() > 0 && !trials_.is_alone(world) &&
        !coverage.graph_worlds.contains(world))
      return true;
    if (planned.stage == Stage::traffic && !scope_.traffic_limit.empty() &&
        !coverage.traffic_limit_checked)
      return true;
    if (planned.stage == Stage::long_runs) return false;
    return (contains(scope_.nodes, pass.nodes) && !coverage.layouts.contains(pass.nodes)) ||
           (!all_judged && coverage.judged.needs(planned.tried, named));
  }

  void check_pass(const CheckPass& pass) {
    SupportedCases& supported = trials_.begin(pass);
    is_light_ = pass.light;
    const std::uint64_t variant = pass.light ? passes_done_.size() : 0;
    Random random(scope_.seed, variant << 32 | static_cast<std::uint64_t>(pass.world));
    std::vector<PlannedCase> unprobed;
    if (!pass.light) unprobed = run_probes(pass, supported, random);

    Limit limit = budget_.share_for(pass, 1);
    const bool shuts_down =
        trials_.runner().watches_shutdown() && limit.cases > report_.cases + cases_after_stop;
    if (shuts_down) --limit.cases;
    std::vector<PlannedCase> planned = plan(pass, supported, variant, random);
    planned.insert(planned.end(), unprobed.begin(), unprobed.end());
    const std::vector<PlannedCase> long_runs = take_long_runs(planned);
    run_planned(
        planned, pass,
        scope_.seconds_before_sampling ? budget_.share_for(pass, share_for_the_sweep) : limit,
        random);

    std::vector<std::size_t> thresholds;
    if (sees_patterns_)
      thresholds = check_thresholds(trials_, supported, pass, report_.coverage,
                                    [&] { return must_leave_out(limit); });
    for (const PlannedCase& lenient : lenient_cases(supported, !pass.light, thresholds)) {
      // Once the target has declined a type and an operator, their other cases are no skips.
      if (supported.offers(lenient.tried.calls[0]) && !must_leave_out(limit))
        trials_.attempt(lenient);
    }
    trials_.end_lenient_cases();
    run_random_cases(pass, supported, limit, random);
    run_long_runs(long_runs);
    if (shuts_down) shut_down(supported);
    trials_.run_monitored_case();
  }

  /// Returns the probes that there was no time for.
  std::vector<PlannedCase> run_probes(const CheckPass& pass, const SupportedCases& supported,
                                      Random& random) {
    const Limit limit = budget_.share_for(pass, 0.25);
    std::vector<PlannedCase> planned = probes(supported);
    if (has_users_limit()) random.shuffle(planned);
    std::vector<PlannedCase> rest;
    for (PlannedCase& probe : planned) {
      reached(limit) ? rest.push_back(std::move(probe)) : attempt(probe);
    }
    return rest;
  }

  std::vector<PlannedCase> plan(const CheckPass& pass, const SupportedCases& supported,
                                std::uint64_t variant, Random& random) {
    std::vector<PlannedCase> planned;
    const auto add = [&](std::vector<PlannedCase> more) {
      std::ranges::move(more, std::back_inserter(planned));
    };
    if (pass.light) {
      add(light_sweep(supported, variant));
    } else {
      add(lossy_cases(supported));
      add(lone_rank_cases(supported));
      add(sweep(supported));
      add(graph_cases(supported));
      add(view_cases(supported));
      add(registered_cases(supported));
    }
    if (report_.coverage.behaviour.nonblocking) add(in_flight_cases(supported));
    if (!is_sample()) return planned;
    left_out_ = report_.coverage.sampled_as_slow = true;
    // A single rank can show few faults.
    const double max_work =
        trials_.is_alone(pass.world) ? work_for_a_sample / 16 : work_for_a_sample;
    return sample_of(std::move(planned), max_work, random.next());
  }

  /// One long run of a slow target could use up the time of its pass. So in a check that samples,
  /// they come last, and take from the time of the whole check.
  std::vector<PlannedCase> take_long_runs(std::vector<PlannedCase>& planned) const {
    const auto is_taken = [&](const PlannedCase& one) {
      return scope_.seconds_before_sampling && one.stage == Stage::long_runs;
    };
    std::vector<PlannedCase> taken;
    std::ranges::copy_if(planned, std::back_inserter(taken), is_taken);
    std::erase_if(planned, is_taken);
    return taken;
  }

  void run_long_runs(const std::vector<PlannedCase>& long_runs) {
    for (const PlannedCase& one : long_runs) {
      const double reserve =
          report_.coverage.sampled_as_slow ? *scope_.seconds_before_sampling / 3 : 0;
      budget_.is_out_of_time() || budget_.seconds_left() < reserve ? leave_out() : attempt(one);
    }
  }

  /// Shuffles the cases, so that those which run before a limit are an even sample of the sweep.
  void shuffle(std::span<PlannedCase> planned, Random& random) const {
    const bool takes_far_buffer = !scope_.cases;
    const auto long_runs =
        std::stable_partition(planned.begin(), planned.end(),
                              [](const PlannedCase& p) { return p.stage != Stage::long_runs; });
    std::span others(planned.begin(), long_runs);
    random.shuffle(others);
    // Reports and metrics depend on the one case that measures traffic, and training on those that
    // try a codec's range. No other case is like the far buffer. So these go first.
    std::stable_partition(others.begin(), others.end(), [&](const PlannedCase& p) {
      return p.stage == Stage::traffic || p.stage == Stage::range ||
             (takes_far_buffer && p.stage == Stage::sizes && p.tried.bytes() >= far_buffer_bytes);
    });
  }

  /// Runs and removes the cases without which something that the user named would not be judged.
  void run_needed(std::vector<PlannedCase>& planned, const CheckPass& pass) {
    const NamedByUser named = named_in(pass.world);
    const auto is_all_judged = [&] { return report_.coverage.judged.missing(named).empty(); };
    bool all_judged = is_all_judged();
    std::vector<PlannedCase> rest;
    for (PlannedCase& one : planned) {
      declare_lossy(one.tried, capabilities_.lossy);
      if (!is_needed(one, pass, named, all_judged)) {
        rest.push_back(std::move(one));
      } else if (trials_.attempt(one)) {
        all_judged = is_all_judged();
      }
    }
    planned = std::move(rest);
  }

  void run_planned(std::vector<PlannedCase>& planned, const CheckPass& pass, const Limit& limit,
                   Random& random) {
    // What the user named comes first, so that the rest cannot use up a small number of cases.
    if (has_users_limit()) shuffle(planned, random);
    if (has_users_limit() && !pass.light) run_needed(planned, pass);
    // Otherwise small cases come first, until it seems that the time will not be enough for all.
    const double shuffle_at = report_.coverage.sampled_as_slow
                                  ? 0
                                  : std::lerp(trials_.seconds_spent(), limit.seconds, 0.4);
    bool may_shuffle = scope_.seconds_before_sampling.has_value();
    const std::size_t stride = planned.size() / cases_after_stop + 1;
    std::vector<PlannedCase> rest;
    for (std::size_t i = 0; i < planned.size(); ++i) {
      if (may_shuffle && trials_.seconds_spent() >= shuffle_at) {
        shuffle(std::span(planned).subspan(i), random);
        may_shuffle = false;
      }
      const Stage stage = planned[i].stage;
      const bool in_last_sample = is_stopping() && stage != Stage::long_runs &&
                                  (i % stride == 0 || stage == Stage::training);
      in_last_sample || !must_leave_out(limit) ? attempt(planned[i])
                                               : rest.push_back(std::move(planned[i]));
    }
    if (scope_.seconds_before_sampling && !pass.light) run_needed(rest, pass);
  }

  void attempt(const PlannedCase& planned) {
    const std::optional<Verdict> verdict = trials_.attempt(planned);
    sees_patterns_ = sees_patterns_ || (verdict && verdict->pattern);
  }

  void run_random_cases(const CheckPass& pass, const SupportedCases& supported, const Limit& limit,
                        Random& random) {
    const std::size_t most = has_users_limit() ? SIZE_MAX
                             : pass.light      ? random_cases_in_a_light_pass
                                               : default_random_cases;
    std::size_t idle = 0;
    double work = 0;
    for (std::size_t drawn = 0; drawn < most && idle < max_skips_in_a_row && !reached(limit);
         ++drawn) {
      const auto tried = random_case(supported, random.next());
      if (is_sample() && tried) work += slow_work_of(*tried);
      if (work > work_for_random_cases) break;
      const Stage stage = tried && tried->training ? Stage::training : Stage::random;
      idle = tried && trials_.attempt({stage, *tried}, false) ? 0 : idle + 1;
    }
  }

  /// The workers that have run the pass make one more call, and are then watched as they end.
  void shut_down(const SupportedCases& supported) {
    if (!trials_.shutdown_is_worth_trying() || trials_.has_stopped_in_pass() || is_stopping() ||
        supported.collectives().empty())
      return;
    Call call{.collective = supported.collectives()[0],
              .count = 3 * static_cast<std::size_t>(supported.world())};
    std::tie(call.type, call.op) = supported.choices(call.collective)[0];
    trials_.attempt(
        {Stage::shutdown, {.ranks = supported.world(), .calls = {call}, .shuts_down = true}});
  }

  const Scope& scope_;
  CheckReport& report_;
  const Capabilities& capabilities_;
  Trials trials_;
  Budget budget_{scope_, report_, trials_, [this] { return passes_left(); }};
  std::vector<CheckPass> passes_done_;
  bool is_light_ = false;  ///< Whether the present pass is.
  bool sees_patterns_ = false;
  bool left_out_ = false;  ///< A limit has kept some of the sweep from running.
};

}  // namespace

void check(Runner& runner, const Scope& scope, CheckReport& report, const CheckProgress& progress,
           const KnownFaults& known) {
  if (runner.capabilities().simulated)
    return check_simulated(runner, scope, report, progress, known);
  Checker(runner, scope, report, progress, known).run();
}

}  // namespace lockstep
