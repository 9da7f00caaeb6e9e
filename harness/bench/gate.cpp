#include "harness/bench/gate.hpp"

#include <utility>

#include <fmt/core.h>

#include "harness/bench/rank_times.hpp"
#include "harness/bench/sweep_timer.hpp"
#include "harness/compare/side_by_side.hpp"

namespace lockstep {
namespace {

/// The shorter a target's turn is, the likelier it is that the other meets the same machine.
constexpr double gate_batch_seconds = 0.2e-3;
constexpr double gate_turn_seconds = 2e-3;
constexpr std::size_t max_pairs_in_a_round = 16;
/// A round spends about as long on timing as its workers took to start, but at least this.
constexpr double min_round_seconds = 0.15;
/// Every round times the quickest sizes: as many as can be timed once in this share of the budget.
/// That leaves time for enough rounds to decide them.
constexpr double share_for_a_pass = 1.0 / 50;
/// While any of those is undecided, the slower sizes get this share of the time.
constexpr double share_for_slow_sizes = 1.0 / 3;

/// The two targets at one size and placement.
struct GatePoint {
  SweepPoint* ours;
  SweepPoint* theirs;
  PairedSize times{};
  double cost = 0;  ///< The seconds that it last took to time both once, with all overheads.
  bool is_wanted = true;

  // These describe the present round.
  std::vector<PairedTimes> pairs{};
  double seconds_spent = 0;
};

class Gate {
 public:
  Gate(std::deque<BenchTarget>& new_and_old, const SweepPlan& plan, int ranks,
       const GateBudget& budget, Comparison& comparison, const BenchProgress& progress)
      : targets_(new_and_old),
        timer_(new_and_old, plan, ranks),
        ranks_(ranks),
        budget_(budget),
        comparison_(comparison),
        progress_(progress),
        random_(plan.seed) {}

  void run(MachineLoad& load) {
    load.sample();
    timer_.calibrate(progress_);
    timer_.probe_links();
    pair_up();
    for (std::vector<GatePoint*> chosen; !(chosen = choose_points()).empty(); ++round_) {
      if (round_ > 0) restart_workers(*chosen[0], load);
      time_round(chosen);
      if (round_ == 0) choose_whole();
      decide();
    }
    timer_.shut_down_workers();
  }

  void report(SpeedResults& results) {
    std::ranges::move(runs_, std::back_inserter(comparison_.runs));
    timer_.report(1, results);
  }

 private:
  double seconds_left() const { return budget_.seconds - watch_.seconds(); }

  /// A size that only one target has is timed once, so that its results are complete.
  void pair_up() {
    for (const std::span<SweepPoint> turn : timer_.turns()) {
      std::vector<SweepPoint*> able;
      for (SweepPoint& point : turn) {
        if (point.calls > 0) able.push_back(&point);
      }
      if (able.size() == 2) {
        GatePoint& point = points_.emplace_back(
            GatePoint{able[0],
                      able[1],
                      {.bytes = able[0]->call.bytes(ranks_), .in_place = able[0]->call.in_place}});
        size_batches(point, std::max(point.ours->estimate, point.theirs->estimate));
      } else if (able.size() == 1) {
        if (const auto seconds = time_once(*able[0])) able[0]->samples.push_back(*seconds);
        note_lone_point(*able[0]);
      }
    }
  }

  void note_lone_point(const SweepPoint& point) {
    const bool is_old = point.bench_target == 1;
    const std::string text = fmt::format(
        "{}   {}: {}", targets_[0].name(), timer_.sweep_of(point).describe(),
        is_old ? "calls that the old target has" : "the old target lacks some of its calls");
    std::vector<std::string>& list = is_old ? comparison_.missing : comparison_.warnings;
    if (!contains(list, text)) list.push_back(text);
  }

  /// Both targets get the same batches, since a batch's own overhead would otherwise favour one.
  void size_batches(const GatePoint& point, double seconds) const {
    for (SweepPoint* side : {point.ours, point.theirs})
      timer_.size_batch(*side, seconds, gate_batch_seconds);
  }

  /// Returns the points for the next round, cheapest first, or none if the gate is done.
  std::vector<GatePoint*> choose_points() {
    if (round_ >= budget_.rounds || std::ranges::any_of(targets_, &BenchTarget::is_disqualified))
      return {};
    std::vector<GatePoint*> chosen;
    std::vector<GatePoint*> slow;
    for (GatePoint& point : points_) {
      if (point.is_wanted && (round_ == 0 || restart_seconds_ + point.cost < seconds_left()))
        (point.times.is_in_whole ? chosen : slow).push_back(&point);
    }
    std::ranges::stable_sort(slow, {}, [](const GatePoint* point) {
      return point->cost * static_cast<double>(point->times.by_round.size());
    });
    const bool only_slow_ones = chosen.empty();
    for (GatePoint* point : slow) {
      if (!only_slow_ones && slow_seconds_ + point->cost > share_for_slow_sizes * watch_.seconds())
        break;
      slow_seconds_ += point->cost;
      chosen.push_back(point);
    }
    std::ranges::stable_sort(chosen, {}, &GatePoint::cost);
    return chosen;
  }

  /// The first call on fresh workers also starts them, so its time is thrown away.
  void restart_workers(const GatePoint& cheapest, MachineLoad& load) {
    const Stopwatch watch;
    timer_.shut_down_workers();
    load.sample();
    time_pair(cheapest, round_ % 2 == 0);
    restart_seconds_ = std::max(watch.seconds() - cheapest.cost, 0.0);
  }

  /// Goes over the points several times, so that one disturbance spoils few pairs of any of them.
  void time_round(const std::vector<GatePoint*>& chosen) {
    const double each =
        std::max(restart_seconds_, min_round_seconds) / static_cast<double>(chosen.size());
    for (std::size_t pass = 0; pass < max_pairs_in_a_round; ++pass) {
      for (GatePoint* point : chosen) {
        const bool is_owed = round_ == 0 && pass == 0;
        if (!is_owed && (point->cost > seconds_left() || point->seconds_spent >= each)) continue;
        progress_(fmt::format("round {}, {} undecided: {}", round_ + 1, chosen.size(),
                              byte_size(point->times.bytes)));
        const Stopwatch watch;
        if (const auto pair = time_pair(*point, (round_ + pass) % 2 == 0))
          point->pairs.push_back(*pair);
        point->seconds_spent += watch.seconds();
      }
    }
    for (GatePoint* point : chosen) end_round(*point);
  }

  void end_round(GatePoint& point) const {
    const double seconds = std::exchange(point.seconds_spent, 0);
    if (point.pairs.empty()) return;
    point.cost = seconds / static_cast<double>(point.pairs.size());
    point.times.by_round[round_] = RoundTimes::of(std::exchange(point.pairs, {}));
    const PairedTimes times = point.times.by_round[round_].typical;
    point.ours->samples.push_back(times.new_seconds);
    point.theirs->samples.push_back(times.old_seconds);
    // Another process may have inflated the estimate, which would make the batches too short.
    const double group_seconds = std::max(times.new_seconds, times.old_seconds) *
                                 static_cast<double>(point.ours->style.group);
    if (group_seconds < point.ours->estimate / 2) size_batches(point, group_seconds);
  }

  std::optional<PairedTimes> time_pair(const GatePoint& point, bool new_first) {
    // If every turn made the same number of calls, a stall in every Nth call could always fall on
    // one that is not timed.
    const std::size_t more_warmups = random_.up_to(point.ours->calls + 1);
    const auto first = time_once(new_first ? *point.ours : *point.theirs, more_warmups);
    const auto second = time_once(new_first ? *point.theirs : *point.ours, more_warmups);
    if (!first || !second) return std::nullopt;
    return new_first ? PairedTimes{*first, *second} : PairedTimes{*second, *first};
  }

  /// Returns the time of one call.
  std::optional<double> time_once(SweepPoint& point, std::size_t more_warmups = 0) {
    TimedCall request = timer_.request_for(point, point.calls, gate_turn_seconds);
    request.warmup_calls += more_warmups;
    // The gate reports no percentiles, so it needs no calls that are timed one by one.
    request.clocked_calls = std::min<std::size_t>(request.clocked_calls, 1);
    const auto timing = timer_.time_point(point, true, request);
    if (!timing) return std::nullopt;
    return undisturbed_time(*timing) / static_cast<double>(request.calls * point.style.group);
  }

  /// A sweep as a whole is judged on the sizes that are quick enough to be in every round.
  void choose_whole() {
    std::vector<GatePoint*> by_cost;
    for (GatePoint& point : points_) by_cost.push_back(&point);
    std::ranges::stable_sort(by_cost, {}, &GatePoint::cost);
    double seconds = 0;
    for (GatePoint* point : by_cost) {
      point->times.is_in_whole = seconds <= share_for_a_pass * budget_.seconds;
      seconds += point->cost;
    }
  }

  void decide() {
    std::map<std::size_t, std::vector<GatePoint*>> sweeps;
    for (GatePoint& point : points_) {
      if (!point.times.by_round.empty()) sweeps[point.ours->sweep].push_back(&point);
    }
    const ComparisonRules& rules = comparison_.rules;
    const TestLevels levels{rules.level_for_a_size(points_.size() * budget_.worlds),
                            rules.level_for_a_sweep(sweeps.size() * budget_.worlds)};
    runs_.clear();
    for (auto& [index, points] : sweeps) {
      std::ranges::stable_sort(points, {},
                               [](const GatePoint* point) { return point->times.in_place; });
      std::vector<PairedSize> sizes;
      for (const GatePoint* point : points) sizes.push_back(point->times);
      ComparedRun& run = runs_.emplace_back(compare_side_by_side(sizes, levels, rules));
      run.sweep = timer_.sweep_of(*points[0]->ours);
      run.target = run.sweep->target;
      run.description = run.sweep->describe();
      const std::vector<bool> wanted = sizes_still_wanted(sizes, run, rules);
      for (std::size_t i = 0; i < points.size(); ++i) points[i]->is_wanted = wanted[i];
    }
  }

  std::deque<BenchTarget>& targets_;
  SweepTimer timer_;
  int ranks_;
  GateBudget budget_;
  Comparison& comparison_;
  const BenchProgress& progress_;
  Random random_;
  Stopwatch watch_;
  std::vector<GatePoint> points_;
  std::vector<ComparedRun> runs_;
  std::size_t round_ = 0;
  double restart_seconds_ = 0;
  double slow_seconds_ = 0;  ///< The time given to sizes that are not in every round.
};

}  // namespace

void bench_against(std::deque<BenchTarget>& new_and_old, const SweepPlan& plan, int ranks,
                   const GateBudget& budget, MachineLoad& load, SpeedResults& results,
                   Comparison& comparison, const BenchProgress& progress) {
  Gate gate(new_and_old, plan, ranks, budget, comparison, progress);
  try {
    gate.run(load);
  } catch (const std::exception&) {
    gate.report(results);
    throw;
  }
  gate.report(results);
}

}  // namespace lockstep
