#include "properties/simulated_check.hpp"

#include <bit>
#include <cmath>
#include <list>
#include <utility>

#include <fmt/core.h>

#include "properties/cases/limits.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/cases/simulated_cases.hpp"
#include "properties/cases/size_ladder.hpp"
#include "properties/cases/thresholds.hpp"
#include "properties/simulated_trials.hpp"

namespace lockstep {
namespace {

// The most that each stage may take, as shares of the budget. Random sequences get what is left.
constexpr double share_for_small_sizes = 0.1;
constexpr double share_for_types = 0.15;
constexpr double share_for_compression = 0.25;
constexpr double share_for_long_runs = 0.1;
constexpr double share_for_graphs = 0.08;
constexpr double share_for_early_sequences = 0.12;
constexpr double share_for_large_sizes = 0.25;
constexpr double share_for_middling_sizes = 0.15;
constexpr double share_for_changes = 0.2;
constexpr double share_for_thresholds = 0.1;
constexpr double share_for_assumptions = 0.06;
/// The work of a random sequence is drawn between these shares, most often near the lower.
constexpr double least_share_for_a_sequence = 0.0003;
constexpr double most_share_for_a_sequence = 0.008;

constexpr std::size_t first_rung_bytes = 16;
constexpr std::size_t last_small_rung_bytes = 16 << 10;
constexpr std::size_t last_middling_rung_bytes = 1 << 20;
/// Summed over the ranks. The simulator needs about 15 bytes for each byte that a kernel touches.
constexpr std::size_t last_rung_bytes_in_all = 16 << 20;
/// Workers are kept until their cases have taken this many times the work of starting them.
constexpr double work_for_each_start_up = 4;
constexpr std::size_t max_skips_in_a_row_simulated = 50;

class SimulatedChecker {
 public:
  SimulatedChecker(Runner& runner, const Scope& scope, CheckReport& report,
                   const CheckProgress& progress, const KnownFaults& known)
      : scope_(scope),
        report_(report),
        trials_(runner, scope, report, progress, known),
        random_(scope.seed, 4) {
    for (const int ranks : scope.worlds) {
      if (!trials_.supported(ranks).collectives().empty())
        worlds_.emplace_back(trials_.supported(ranks));
    }
  }

  /// Cheap cases come first, so that most faults are reported within a second or two.
  void run() {
    for (World& world : worlds_) start(world);
    run_types(true);
    run_graphs(true);
    for (World& world : worlds_) run_small_sizes(world);
    run_compression();
    run_types(false);
    run_long_runs();
    run_graphs(false);
    run_sequences(trials_.share_used() + share_for_early_sequences);
    run_large_sizes();
    run_changes();
    run_thresholds();
    const double for_one_probe_each =
        scope_.cases ? sim::assumption_count / static_cast<double>(*scope_.cases) : 0;
    run_sequences(1 - std::max(share_for_assumptions, for_one_probe_each));
    probe_assumptions();
    trials_.finish();
    if (!trials_.is_settled()) note_what_is_left_out();
  }

 private:
  struct World {
    explicit World(const SupportedCases& offered) : supported(offered), cases(offered) {}

    const SupportedCases& supported;
    SimulatedCases cases;
    SizeLadder ladder{};
    std::size_t last_rung = 0;  ///< The size that was last asked of its ladder.
    bool takes_more = true;     ///< Whether the target takes anything larger than that.
    double first_work = 0;      ///< Of its first case, which includes a start-up.
    double sequence_work = 0;
    std::size_t largest_bytes = 0;

    /// A target may decline all that it has declared.
    bool is_open() const { return !supported.collectives().empty(); }
  };

  double work_in(double share) const { return share * trials_.budget(); }
  bool can_run(const World& world) const { return world.is_open() && !trials_.is_over(); }

  SimulatedTrials::Tried attempt(World& world, Stage stage, const Case& tried, bool fresh = false,
                                 bool is_needed = false) {
    SimulatedTrials::Tried result = trials_.attempt(stage, tried, fresh, is_needed);
    if (result.ran) world.largest_bytes = std::max(world.largest_bytes, tried.bytes());
    return result;
  }

  void start(World& world) {
    // A declined type or operator leaves the next one as the simplest.
    for (std::size_t tries = 0; tries < max_skips_in_a_row_simulated && world.is_open(); ++tries) {
      const auto result = attempt(world, Stage::start_ups, world.cases.first(), true, true);
      world.first_work = result.work;
      if (result.ran || result.work == 0) return;
    }
  }

  void run_small_sizes(World& world) {
    if (!can_run(world)) return;
    for (const Case& edge : world.cases.edges()) attempt(world, Stage::layouts, edge);
    if (world.supported.capabilities().shares_buffers)
      attempt(world, Stage::registered, world.cases.registered());
    climb(world, 4, last_small_rung_bytes,
          work_in(share_for_small_sizes) / static_cast<double>(worlds_.size()));
  }

  /// Adds rungs to the world's ladder, each `step` times the last, as long as the next one fits
  /// into `max_work`. The workers must have run a case already, or the first rung would be charged
  /// with their start-up.
  void climb(World& world, std::size_t step, std::size_t max_bytes, double max_work) {
    const double last_work = trials_.work() + max_work;
    while (can_run(world) && world.takes_more && world.last_rung * step <= max_bytes) {
      const std::size_t bytes = std::max(world.last_rung * step, first_rung_bytes);
      const auto& rungs = world.ladder.rungs();
      // Sizes that cost little more than the smallest are always tried.
      const double work = world.ladder.work_for(bytes);
      if (trials_.work() + work > last_work &&
          (bytes > last_small_rung_bytes || work > 2 * world.ladder.work_for(0)))
        return;
      const Case tried = world.cases.rung(bytes);
      world.last_rung = bytes;
      world.takes_more = tried.bytes() >= bytes;
      if (!rungs.empty() && tried.bytes() <= rungs.back().bytes) continue;
      const auto result = attempt(world, Stage::sizes, tried);
      if (result.ran) world.ladder.add(tried.bytes(), result.work, result.launches);
    }
  }

  /// Each type and operator runs in one world. The smallest world is left out if there are others,
  /// because two ranks add in only one order. With `only_named`, just what the user named runs.
  void run_types(bool only_named) {
    const double last_share = trials_.share_used() + share_for_types;
    std::vector<World*> hosts;
    for (World& world : worlds_) {
      if (world.is_open()) hosts.push_back(&world);
    }
    if (hosts.size() > 1 && hosts[0]->supported.world() <= 2) hosts.erase(hosts.begin());
    if (hosts.size() > 2) hosts.resize(2);
    if (hosts.empty()) return;

    std::vector<std::pair<Collective, Reduction>> all;
    for (const Collective collective : hosts[0]->supported.collectives()) {
      for (const Reduction& reduction : hosts[0]->supported.choices(collective))
        all.emplace_back(collective, reduction);
    }
    // If the work runs out, what has run is an even sample.
    random_.shuffle(all);
    for (std::size_t i = 0; i < all.size(); ++i) {
      World& world = *hosts[i * hosts.size() / all.size()];
      if (!world.is_open()) continue;
      const Case tried = world.cases.of_reduction(all[i].first, all[i].second);
      if (only_named) {
        if (report_.coverage.judged.needs(tried, scope_.named))
          attempt(world, Stage::types, tried, false, true);
      } else if (trials_.share_used() < last_share && !trials_.is_over()) {
        attempt(world, Stage::types, tried);
      } else {
        ++reductions_left_out_;
      }
    }
  }

  /// The smallest world gets a codec's cases first, since it is the cheapest and has the tightest
  /// bound. Each world passes on the work that it leaves.
  void run_compression() {
    const double last_work = trials_.work() + work_in(share_for_compression);
    for (World& world : worlds_) {
      const double work = (last_work - trials_.work()) * (&world == &worlds_.back() ? 1 : 0.5);
      const double world_last_work = trials_.work() + work;
      for (const auto& [stage, tried] : lossy_cases(world.supported)) {
        const double cost =
            static_cast<double>(tried.executions()) * world.ladder.work_for(tried.bytes());
        if (can_run(world) && trials_.work() + cost <= world_last_work) {
          attempt(world, stage, world.cases.batch(tried.calls));
        } else {
          ++compression_left_out_;
        }
      }
    }
  }

  /// The smallest world is the cheapest, and gets a long run at nearly any price.
  void run_long_runs() {
    const double last_work = trials_.work() + work_in(share_for_long_runs);
    for (World& world : worlds_) {
      if (!can_run(world) || world.ladder.rungs().empty()) continue;
      const Case tried = world.cases.long_run();
      const double work =
          static_cast<double>(tried.executions()) * world.ladder.work_for(tried.bytes());
      if (has_long_run_ ? trials_.work() + 2 * work > last_work
                        : work > work_in(3 * share_for_long_runs))
        return;
      has_long_run_ = attempt(world, Stage::long_runs, tried).ran || has_long_run_;
    }
  }

  /// With `only_one`, it runs just the case without which `--graphs` would not be judged.
  void run_graphs(bool only_one) {
    if (!scope_.graphs) return;
    for (World& world : worlds_) {
      const double last_share =
          trials_.share_used() + share_for_graphs / static_cast<double>(worlds_.size());
      if (only_one && world.is_open() && report_.coverage.graph_worlds.empty())
        attempt(world, Stage::graphs, world.cases.graphs(last_small_rung_bytes / 4), false, true);
      while (!only_one && can_run(world) && trials_.share_used() < last_share &&
             attempt(world, Stage::graphs, world.cases.graphs(draw_size(world))).ran) {
      }
    }
  }

  /// Libraries change their kernel at sizes that depend on the world, so every world gets some
  /// large sizes. The largest world, a middling one and the smallest then climb as far as they can.
  void run_large_sizes() {
    std::vector<World*> climbers;
    std::vector<World*> others;
    for (World& world : worlds_) {
      const bool climbs =
          &world == &worlds_.front() || &world == &worlds_.back() || world.supported.world() == 4;
      if (climbs) climbers.insert(climbers.begin(), &world);
      if (!climbs) others.push_back(&world);
    }
    // Each world passes on the work that it leaves.
    double last_work = trials_.work() + work_in(share_for_middling_sizes);
    for (std::size_t i = 0; i < others.size(); ++i) {
      const double work = (last_work - trials_.work()) / static_cast<double>(others.size() - i);
      climb_on_fresh_workers(*others[i], 4, last_middling_rung_bytes, work);
    }
    last_work = std::max(last_work, trials_.work()) + work_in(share_for_large_sizes);
    for (std::size_t i = 0; i < climbers.size(); ++i) {
      const double work = (last_work - trials_.work()) * (i + 1 == climbers.size() ? 1 : 0.5);
      const auto ranks = static_cast<std::size_t>(std::max(climbers[i]->supported.world(), 2));
      climb_on_fresh_workers(*climbers[i], 2, last_rung_bytes_in_all / ranks, work);
    }
  }

  /// Where a long step is too costly, a short one may still fit.
  void climb_on_fresh_workers(World& world, std::size_t step, std::size_t max_bytes,
                              double max_work) {
    if (!can_run(world) || !world.takes_more) return;
    const double last_work = trials_.work() + max_work;
    attempt(world, Stage::start_ups, world.cases.sequence(first_rung_bytes << 6), true);
    for (; step >= 2; step /= 2) climb(world, step, max_bytes, last_work - trials_.work());
  }

  /// The ladder has made only single calls. This makes several in a row wherever the launches
  /// change, in the cheapest world that shows each change.
  void run_changes() {
    struct Change {
      World* world;
      std::size_t bytes;
      double work() const {
        return world->ladder.work_for(bytes) * SimulatedCases::calls_in_a_sequence;
      }
    };
    std::map<std::set<std::string>, Change> cheapest;
    const auto consider = [&](const std::set<std::string>& kernels, const Change& change) {
      Change& known = cheapest.try_emplace(kernels, change).first->second;
      if (change.work() < known.work()) known = change;
    };
    for (World& world : worlds_) {
      for (const SizeLadder::Rung& rung : world.ladder.kernel_changes())
        consider(rung.kernels, {&world, rung.bytes});
      if (const std::size_t bytes = world.ladder.bytes_beyond_grid()) consider({}, {&world, bytes});
    }
    std::vector<Change> changes;
    for (const auto& [kernels, change] : cheapest) changes.push_back(change);
    std::ranges::stable_sort(changes, {}, &Change::work);

    constexpr int max_rounds = 6;
    const double last_work = trials_.work() + work_in(share_for_changes);
    for (int round = 0; round < max_rounds; ++round) {
      for (const Change& change : changes) {
        World& world = *change.world;
        if (can_run(world) && trials_.work() + change.work() <= last_work)
          attempt(world, Stage::sequences, world.cases.around(change.bytes));
      }
    }
  }

  /// Bisects between the rungs at which the kernels change, the cheapest first, and makes calls on
  /// both sides of the count that it finds.
  void run_thresholds() {
    std::multimap<double, std::pair<World*, SizeLadder::Rung>> by_work;
    for (World& world : worlds_) {
      for (const SizeLadder::Rung& rung : world.ladder.kernel_changes())
        by_work.insert({rung.work, {&world, rung}});
    }
    const double last_work = trials_.work() + work_in(share_for_thresholds);
    std::vector<std::size_t> guesses;
    for (const auto& [work, change] : by_work) {
      World& world = *change.first;
      if (!can_run(world)) continue;
      const SizeLadder::Rung& below = world.ladder.below(change.second);
      Call call = world.cases.of_counts({1}).calls[0];
      const std::size_t unit = count_step(call, world.supported.capabilities().limits);
      call.count = 1;
      const std::size_t each = call.bytes(world.supported.world());
      const auto has_changed = [&, rung_work = work](std::size_t count) -> std::optional<bool> {
        if (trials_.work() + rung_work > last_work) return std::nullopt;
        const auto result = attempt(world, Stage::thresholds, world.cases.of_counts({count}));
        if (!result.ran || result.failed) return std::nullopt;
        return SizeLadder::kernels_of(result.launches) != below.kernels;
      };
      const auto count =
          bisect(below.bytes / each, change.second.bytes / each, unit, guesses, has_changed);
      if (!count) continue;
      guesses.push_back(*count);
      report_.coverage.thresholds.push_back({world.supported.world(), {}, call.type, *count});
      attempt(world, Stage::thresholds,
              world.cases.of_counts({*count - unit, *count, *count + unit}));
    }
  }

  /// Returns the largest size for a random sequence. Races show in many small cases sooner than in
  /// a few large ones, so it is chosen by what it costs.
  std::size_t draw_size(const World& world) {
    const double share =
        least_share_for_a_sequence *
        std::pow(most_share_for_a_sequence / least_share_for_a_sequence, random_.unit());
    const double work = std::max(work_in(share) / SimulatedCases::calls_in_a_sequence,
                                 2 * world.ladder.work_for(0));
    const std::size_t bytes = std::max(world.ladder.bytes_for(work), first_rung_bytes);
    return std::max(bytes >> (random_.one_in(3) ? random_.up_to(5) : 0), first_rung_bytes);
  }

  /// Each visit to a world starts fresh workers, since a race in the set-up shows only then.
  void run_sequences(double last_share) {
    // The smallest world runs the most cases for its work, and so gets twice as much of it.
    const auto weighted_work = [&](const World& world) {
      if (!world.is_open()) return HUGE_VAL;
      return world.sequence_work / (&world == &worlds_.front() ? 2 : 1);
    };
    std::size_t skips = 0;
    const auto goes_on = [&] {
      return !trials_.is_over() && trials_.share_used() < last_share &&
             skips < max_skips_in_a_row_simulated;
    };
    while (!worlds_.empty() && goes_on()) {
      World& world = *std::ranges::min_element(worlds_, {}, weighted_work);
      if (!world.is_open()) return;
      const double start_up =
          world.first_work -
          SimulatedCases::calls_in_a_sequence * world.ladder.work_for(last_small_rung_bytes / 4);
      const double work_before = trials_.work();
      bool fresh = true;
      do {
        const bool with_graphs = scope_.graphs && random_.one_in(4);
        const std::size_t bytes = draw_size(world);
        const Stage stage = fresh         ? Stage::start_ups
                            : with_graphs ? Stage::graphs
                                          : Stage::sequences;
        const Case tried = with_graphs ? world.cases.graphs(bytes) : world.cases.sequence(bytes);
        skips = attempt(world, stage, tried, std::exchange(fresh, false)).ran ? 0 : skips + 1;
      } while (goes_on() && world.is_open() &&
               trials_.work() - work_before < work_for_each_start_up * start_up);
      // A world whose cases are all skipped must not keep the turn.
      world.sequence_work += std::max(trials_.work() - work_before, world.first_work);
    }
  }

  void probe_assumptions() {
    constexpr int max_probes = 12;
    const auto world = std::ranges::find_if(
        worlds_, [&](const World& any) { return any.supported.world() > 1 && any.is_open(); });
    if (world == worlds_.end()) return;
    for (int number = 1; number <= sim::assumption_count; ++number) {
      const double last_work =
          trials_.work() + work_in(share_for_assumptions) / sim::assumption_count;
      const int probes = scope_.cases ? 1 : max_probes;
      for (int i = 0; i < probes && can_run(*world) && (i < 2 || trials_.work() < last_work); ++i) {
        Case probe =
            i == 0 ? world->cases.first() : world->cases.sequence(last_small_rung_bytes / 4);
        for (Call& call : probe.calls) call.dropped = static_cast<sim::Assumption>(number);
        const auto result = attempt(*world, Stage::assumptions, probe, i == 0);
        if (result.ran) probed_assumptions_.insert(number);
        if (result.failed) break;
      }
    }
    // Under the user's own limit, what the probes have left is not wasted.
    if (scope_.cases || scope_.seconds) run_sequences(1);
  }

  void note_what_is_left_out() {
    std::vector<std::string>& phrases = report_.coverage.not_simulated;
    std::map<std::size_t, std::vector<int>, std::greater<>> worlds_by_size;
    for (const World& world : worlds_) {
      if (world.takes_more && world.largest_bytes > 0)
        worlds_by_size[std::bit_floor(world.largest_bytes)].push_back(world.supported.world());
    }
    std::vector<std::string> sizes;
    for (const auto& [bytes, worlds] : worlds_by_size)
      sizes.push_back(fmt::format("{} in worlds of {}", byte_size(bytes), number_ranges(worlds)));
    if (!sizes.empty()) phrases.push_back("sizes beyond about " + joined(sizes, "; "));
    if (reductions_left_out_ > 0)
      phrases.push_back("a case of its own for " + counted(reductions_left_out_, "pair") +
                        " of type and operator");
    if (compression_left_out_ > 0)
      phrases.push_back(with_commas(compression_left_out_) + " of the cases for a codec");
    if (!has_long_run_) phrases.emplace_back("a long run of calls");
    std::vector<int> unprobed;
    for (int number = 1; number <= sim::assumption_count; ++number) {
      if (!probed_assumptions_.contains(number)) unprobed.push_back(number);
    }
    if (!unprobed.empty()) phrases.push_back("a run without assumption " + number_ranges(unprobed));
    if (!scope_.graphs) phrases.emplace_back("CUDA graphs (--graphs adds them)");
    if (scope_.training) phrases.emplace_back("training (`lockstep train` runs it)");
  }

  const Scope& scope_;
  CheckReport& report_;
  SimulatedTrials trials_;
  Random random_;
  std::list<World> worlds_;  ///< Those that the target supports, in ascending order.
  std::size_t reductions_left_out_ = 0;
  std::size_t compression_left_out_ = 0;
  bool has_long_run_ = false;
  std::set<int> probed_assumptions_;
};

}  // namespace

void check_simulated(Runner& runner, const Scope& scope, CheckReport& report,
                     const CheckProgress& progress, const KnownFaults& known) {
  SimulatedChecker(runner, scope, report, progress, known).run();
}

}  // namespace lockstep
