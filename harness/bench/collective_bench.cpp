#include "harness/bench/collective_bench.hpp"

#include <fmt/core.h>

#include "collectives/support/random.hpp"
#include "harness/bench/benchmarks.hpp"
#include "harness/bench/rank_times.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/judges/diagnosis.hpp"

namespace lockstep {
namespace {

/// A batch should be long enough for the clock to resolve, and short enough that other processes
/// rarely interrupt it.
constexpr double batch_seconds = 0.5e-3;
/// The total time of the batches for one point in one repetition.
constexpr double point_seconds = 8e-3;
constexpr std::size_t max_batches = 15;
/// Reading the clock after each call adds under 0.2% to calls of this length.
constexpr double long_call_seconds = 20e-6;
constexpr std::size_t max_clocked_calls = 300;
/// A barrier may take far longer than the calls that it separates, so their number is limited.
constexpr std::size_t max_calls_with_barriers = 20;

/// One target at one size and placement.
struct SweepPoint {
  std::size_t bench_target;
  std::size_t sweep;
  Call call;
  CallStyle style;
  std::size_t calls = 0;  ///< The groups of calls in a batch; 0 until it is calibrated.
  double estimate = 0;    ///< The estimated seconds for one group.
  std::vector<double> samples{};
  std::vector<MachineProbe> probes{};
  std::vector<double> call_seconds{};
  std::vector<double> reference_ratios{};
  std::optional<std::uint64_t> sent_bytes{};
};

class CollectiveBench {
 public:
  CollectiveBench(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks)
      : bench_targets_(bench_targets), plan_(plan), ranks_(ranks), links_(bench_targets.size()) {
    for (const Call& call : plan.kinds_of_call(ranks)) add_sweeps(call);
  }

  /// Finds how many calls make a batch at each point. These runs check what the timed ones cannot.
  void calibrate(const BenchProgress& progress) {
    std::vector<Benchmark> benchmarks;
    for (SweepPoint& point : points_) {
      benchmarks.push_back(
          {[&](std::size_t calls) {
             progress("calibrating " + label(point));
             return time_point(point, false,
                               {.calls = calls,
                                .batches = point.call.bytes(ranks_) < 1 << 20 ? 3U : 1U,
                                .clocked_calls = 1});
           },
           plan_.calls || plan_.style.ranks_meet() ? std::optional<std::size_t>(1) : std::nullopt,
           [&](std::size_t, double seconds) { size_batch(point, seconds); }});
    }
    run_benchmarks(benchmarks, batch_seconds);
  }

  void repeat(std::size_t repetition, const BenchProgress& progress) {
    for (BenchTarget& bench_target : bench_targets_) bench_target.runner().shut_down_workers();
    for (std::size_t index = 0; index < bench_targets_.size(); ++index) probe_link(index);
    std::vector<Benchmark> benchmarks;
    for (SweepPoint* next : order_in(repetition)) {
      SweepPoint& point = *next;
      if (point.calls == 0) continue;
      benchmarks.push_back(
          {[&, repetition](std::size_t calls) {
             progress(fmt::format("repetition {}, {}", repetition + 1, label(point)));
             return time_point(point, true, request_for(point, calls));
           },
           point.calls,
           [&](std::size_t, double seconds) {
             point.samples.push_back(seconds / static_cast<double>(point.style.group));
             // Another process may have inflated the estimate. The batch would
             // then be so short that its start-up cost distorts the time.
             if (seconds < point.estimate / 2) size_batch(point, seconds);
           }});
    }
    run_benchmarks(benchmarks, batch_seconds);
  }

  void report(std::size_t repetitions, SpeedResults& results) {
    for (const SweepPoint& point : points_) {
      Sweep& sweep = sweeps_[point.sweep];
      const BenchTarget& bench_target = bench_targets_[point.bench_target];
      if (point.samples.size() < repetitions) sweep.complete = false;
      sweep.verdict = bench_target.status();
      sweep.machine = bench_target.machine(ranks_);
      sweep.link_bandwidth = plan_.link_bandwidth;
      sweep.link_source =
          plan_.link_bandwidth ? "given" : bench_target.runner().target().traits().link_probe;
      if (!links_[point.bench_target].empty())
        sweep.link_bandwidth = median(links_[point.bench_target]);
      if (point.samples.empty()) continue;
      Measurement& m =
          sweep.add(point.call.bytes(ranks_), point.call.in_place, median(point.samples));
      m.wrong = 0;
      m.samples = point.samples;
      m.probes = point.probes;
      if (times_single_calls(point)) m.p99 = quantile(point.call_seconds, 0.99);
      m.sent_bytes = point.sent_bytes;
      if (point.reference_ratios.empty()) continue;
      (reference_for(point) == Reference::bare_loop ? m.bare_seconds : m.local_add_seconds) =
          m.seconds * median(point.reference_ratios);
    }
    for (Sweep& sweep : sweeps_) {
      if (sweep.verdict == Status::pass && !sweep.complete) sweep.verdict = Status::skipped;
      results.sweeps.push_back(std::move(sweep));
    }
  }

 private:
  /// Adds one sweep for each target.
  void add_sweeps(Call call) {
    // Targets are compared size by size, so each size must suit all of them.
    CallLimits limits;
    for (const BenchTarget& bench_target : bench_targets_)
      limits.add(bench_target.runner().capabilities().limits);
    const std::vector<std::size_t> counts = plan_.counts_for(call, ranks_, limits);
    if (counts.empty() && plan_.any_collective && !points_.empty()) return;
    if (counts.empty()) {
      call.count = plan_.least_count(call, limits);
      throw UsageError(fmt::format("no size is large enough: {} needs at least {}; raise -e",
                                   new_sweep(call, bench_targets_[0]).describe(),
                                   byte_size(call.bytes(ranks_))));
    }
    std::map<std::size_t, std::size_t> sweep_of_target;
    for (const std::size_t count : counts) {
      for (const bool in_place : plan_.placements) {
        call.count = count;
        call.in_place = in_place;
        for (std::size_t index = 0; index < bench_targets_.size(); ++index) {
          const Capabilities& capabilities = bench_targets_[index].runner().capabilities();
          if (is_left_out(call, capabilities)) continue;
          const auto [sweep, is_new] = sweep_of_target.try_emplace(index, sweeps_.size());
          if (is_new) sweeps_.push_back(new_sweep(call, bench_targets_[index]));
          points_.push_back({index, sweep->second, call, plan_.style_for(capabilities)});
        }
        ends_of_turns_.push_back(points_.size());
      }
    }
  }

  /// Whether the target lacks something that the user has not asked for by name.
  bool is_left_out(const Call& call, const Capabilities& capabilities) const {
    if (!contains(capabilities.collectives, call.collective)) return plan_.any_collective;
    return call.in_place && !capabilities.works_in_place(call.collective) &&
           (plan_.placements.size() > 1 || plan_.any_collective);
  }

  Sweep new_sweep(const Call& call, const BenchTarget& bench_target) const {
    return {
        .target = bench_target.name(),
        .collective = name_of(call.collective),
        .ranks = ranks_,
        .dtype = name_of(call.type.dtype),
        .op = reduces(call.collective) ? name_of(call.op) : "none",
        .root = is_rooted(call.collective) && !plan_.root ? std::optional(call.root) : std::nullopt,
        .flags = plan_.flags_for(bench_target.runner().capabilities()),
        .over_ranks = plan_.over_ranks};
  }

  /// The order of the targets rotates with the repetition, so that each gets to go first.
  std::vector<SweepPoint*> order_in(std::size_t repetition) {
    std::vector<SweepPoint*> order;
    for (const std::size_t end : ends_of_turns_) {
      const std::size_t first = order.size();
      for (std::size_t turn = 0; first + turn < end; ++turn)
        order.push_back(&points_[first + (turn + repetition) % (end - first)]);
    }
    return order;
  }

  static double launches(const SweepPoint& point) {
    return static_cast<double>(std::max<std::size_t>(point.style.graph_launches, 1));
  }

  /// A graph, or a group that is waited for as a whole, shows only the mean of its calls.
  bool times_single_calls(const SweepPoint& point) const {
    const CallStyle& style = point.style;
    const bool is_queued = bench_targets_[point.bench_target].runner().capabilities().on_gpu &&
                           style.blocking == Blocking::never;
    return style.graph_launches == 0 &&
           (style.group == 1 || !(is_queued || style.blocking == Blocking::each_group_and_meet));
  }

  void size_batch(SweepPoint& point, double seconds) const {
    point.estimate = seconds;
    const std::size_t most = point.style.ranks_meet() ? max_calls_with_barriers : SIZE_MAX;
    point.calls =
        plan_.calls.value_or(std::min(static_cast<std::size_t>(batch_seconds / seconds) + 1, most));
  }

  std::string label(const SweepPoint& point) const {
    return fmt::format("{}: {}", byte_size(point.call.bytes(ranks_)),
                       bench_targets_[point.bench_target].name());
  }

  TimedCall request_for(const SweepPoint& point, std::size_t calls) const {
    const double batch = point.estimate * static_cast<double>(calls) * launches(point);
    const std::size_t min_batches = calls < 3 ? 3 : 1;
    const bool clocks_apart =
        point.estimate / static_cast<double>(point.style.group) < long_call_seconds &&
        point.style.blocking == Blocking::never;
    return {.warmup_calls = std::max<std::size_t>(plan_.warmup_calls.value_or(calls), 1),
            .calls = calls,
            .batches = std::clamp(static_cast<std::size_t>(point_seconds / batch), min_batches,
                                  point.style.ranks_meet() ? 3 : max_batches),
            .clocked_calls = clocks_apart ? max_clocked_calls / point.style.group + 1 : 0,
            .reference = reference_for(point)};
  }

  Reference reference_for(const SweepPoint& point) const {
    if (point.call.collective != Collective::all_reduce) return Reference::none;
    if (plan_.bare_loop && bench_targets_[point.bench_target].name() == "mpi")
      return Reference::bare_loop;
    return plan_.local_add ? Reference::local_add : Reference::none;
  }

  /// An exact target is timed on inputs that add exactly, and calibrated on ones that round. A
  /// codec is timed on dense inputs, since zeros might be quicker, and calibrated on ones that
  /// would show a lost rank.
  Case case_for(const SweepPoint& point, bool is_timed) {
    Call call = point.call;
    call.seed = random_.up_to(UINT32_MAX);
    call.lossy = bench_targets_[point.bench_target].runner().capabilities().lossy;
    if (call.is_lossy()) {
      call.family = is_timed ? Family::dense : family_that_shows_a_rank(*call.lossy, ranks_);
    } else {
      call.family = is_timed ? Family::exact : Family::rounding;
    }
    Case tried{ranks_, {call}};
    make_valid(tried);
    return tried;
  }

  /// Times and judges one point. Returns the median time of a batch, in seconds.
  std::optional<double> time_point(SweepPoint& point, bool is_timed, TimedCall request) {
    BenchTarget& bench_target = bench_targets_[point.bench_target];
    return bench_target.attempt([&]() -> std::optional<double> {
      ProcessRunner& runner = bench_target.runner();
      request.tried = case_for(point, is_timed);
      require_memory(runner, request.tried);
      const auto calls =
          static_cast<double>(request.warmup_calls + request.calls + request.clocked_calls);
      request.style = point.style;
      for (std::size_t* groups : {&request.warmup_calls, &request.calls, &request.clocked_calls})
        *groups *= point.style.group;
      std::vector<Timing> by_rank;
      const Outcome outcome = runner.time(request, ranks_, request.tried.bytes(),
                                          calls * launches(point) * point.estimate, by_rank);
      // A batch is sized by the slowest rank, since another may only hand its data over.
      const Timing timing = combine(by_rank, is_timed ? plan_.over_ranks : OverRanks::slowest);
      Verdict verdict = judge(request.tried, outcome, {runner.capabilities()});
      explain_wrong_value(request.tried, verdict, {},
                          [&](const Case& other) { return CaseRunner(runner, "").probe(other); });
      if (!bench_target.accept(request.tried, verdict)) return std::nullopt;

      if (point.calls > 0) {
        point.call_seconds.insert(point.call_seconds.end(), timing.calls.begin(),
                                  timing.calls.end());
        if (const auto probe = bench_target.probe(request.tried.bytes()))
          point.probes.push_back(*probe);
      }
      if (request.reference != Reference::none)
        point.reference_ratios.push_back(median(timing.reference_batches) / median(timing.batches));
      if (!verdict.sent_bytes.empty())
        point.sent_bytes = *std::max_element(verdict.sent_bytes.begin(), verdict.sent_bytes.end());
      return median(timing.batches);
    });
  }

  /// All targets keep their buffers at once, and each may need as much again for scratch.
  void require_memory(const ProcessRunner& runner, const Case& tried) {
    if (tried.bytes() <= largest_bytes_) return;
    const std::size_t more = 3 * (tried.bytes() - largest_bytes_) *
                             static_cast<std::size_t>(ranks_) * bench_targets_.size();
    if (more > runner.free_memory()) {
      throw EnvironmentError(fmt::format("buffers of {} do not fit in the free memory; lower -e",
                                         byte_size(tried.bytes())));
    }
    largest_bytes_ = tried.bytes();
  }

  /// Measures the link's bandwidth, as the best rate at any of a few sizes.
  void probe_link(std::size_t index) {
    if (plan_.link_bandwidth || ranks_ == 1) return;
    BenchTarget& bench_target = bench_targets_[index];
    const bool gpu = bench_target.runner().target().traits().runs_on_gpus;
    // The link between GPUs can be measured only through NCCL, and only if each rank has its own
    // GPU.
    if (gpu &&
        (bench_target.runner().library().empty() || bench_target.machine(ranks_).oversubscribed))
      return;
    // A kernel's workers must start NCCL for this alone, which can take twenty seconds.
    if (gpu && !links_[index].empty()) return;
    const std::vector<LinkProbe> probes =
        gpu ? std::vector<LinkProbe>{{256 << 20, 5}}
            : std::vector<LinkProbe>{{256 << 10, 40}, {1 << 20, 15}, {8 << 20, 5}};
    const auto best = bench_target.attempt([&]() -> std::optional<double> {
      double rate = 0;
      for (const LinkProbe probe : probes) {
        std::vector<Timing> by_rank;
        if (bench_target.runner().time(probe, ranks_, probe.bytes, 0, by_rank).stop)
          throw EnvironmentError("a worker stopped while the link was measured");
        const Timing timing = combine(by_rank, OverRanks::slowest);
        rate = std::max(rate, static_cast<double>(probe.bytes) / median(timing.batches));
      }
      return rate;
    });
    if (best) links_[index].push_back(*best);
  }

  std::deque<BenchTarget>& bench_targets_;
  const SweepPlan& plan_;
  int ranks_;
  Random random_{plan_.seed};
  std::vector<Sweep> sweeps_;
  std::vector<SweepPoint> points_;
  /// Where in `points_` each size and placement ends. Its targets are timed close together.
  std::vector<std::size_t> ends_of_turns_;
  /// The link's bandwidth, by target and repetition.
  std::vector<std::vector<double>> links_;
  std::size_t largest_bytes_ = 0;
};

}  // namespace

void bench_collectives(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks,
                       std::size_t repetitions, SpeedResults& results,
                       const BenchProgress& progress) {
  CollectiveBench bench(bench_targets, plan, ranks);
  try {
    bench.calibrate(progress);
    for (std::size_t repetition = 0; repetition < repetitions; ++repetition)
      bench.repeat(repetition, progress);
  } catch (const std::exception&) {
    bench.report(repetitions, results);
    throw;
  }
  bench.report(repetitions, results);
}

}  // namespace lockstep
