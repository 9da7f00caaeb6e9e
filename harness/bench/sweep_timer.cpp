#include "harness/bench/sweep_timer.hpp"

#include <fmt/core.h>

#include "harness/bench/benchmarks.hpp"
#include "harness/bench/rank_times.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/judges/diagnosis.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_batches = 15;
/// Reading the clock after each call adds under 0.2% to calls of this length.
constexpr double long_call_seconds = 20e-6;
constexpr std::size_t max_clocked_calls = 300;
/// A barrier may take far longer than the calls that it separates, so their number is limited.
constexpr std::size_t max_calls_with_barriers = 20;

}  // namespace

SweepTimer::SweepTimer(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks)
    : bench_targets_(bench_targets), plan_(plan), ranks_(ranks), links_(bench_targets.size()) {
  for (const Call& call : plan.kinds_of_call(ranks)) add_sweeps(call);
}

std::vector<std::span<SweepPoint>> SweepTimer::turns() {
  std::vector<std::span<SweepPoint>> all;
  for (std::size_t first = 0; const std::size_t end : ends_of_turns_) {
    if (end > first) all.push_back(std::span(points_).subspan(first, end - first));
    first = end;
  }
  return all;
}

void SweepTimer::shut_down_workers() {
  for (BenchTarget& bench_target : bench_targets_) bench_target.runner().shut_down_workers();
}

void SweepTimer::probe_links() {
  for (std::size_t index = 0; index < bench_targets_.size(); ++index) probe_link(index);
}

void SweepTimer::calibrate(const BenchProgress& progress) {
  std::vector<Benchmark> benchmarks;
  for (SweepPoint& point : points_) {
    benchmarks.push_back(
        {[&](std::size_t calls) {
           progress("calibrating " + label(point));
           const std::size_t batches = point.call.bytes(ranks_) < 1 << 20 ? 3 : 1;
           const auto timing =
               time_point(point, false, {.calls = calls, .batches = batches, .clocked_calls = 1});
           return timing ? std::optional(median(timing->batches)) : std::nullopt;
         },
         plan_.calls || plan_.style.ranks_meet() ? std::optional<std::size_t>(1) : std::nullopt,
         [&](std::size_t, double seconds) { size_batch(point, seconds); }});
  }
  run_benchmarks(benchmarks, batch_seconds);
}

void SweepTimer::report(std::size_t repetitions, SpeedResults& results) {
  for (const SweepPoint& point : points_) {
    Sweep& sweep = sweeps_[point.sweep];
    const BenchTarget& bench_target = bench_targets_[point.bench_target];
    if (point.samples.size() < repetitions) sweep.complete = false;
    sweep.verdict = bench_target.status();
    sweep.machine = bench_target.machine(ranks_);
    set_link(sweep, bench_target);
    if (point.samples.empty()) continue;
    Measurement& m =
        sweep.add(point.call.bytes(ranks_), point.call.in_place, median(point.samples));
    m.wrong = 0;
    m.samples = point.samples;
    m.probes = point.probes;
    if (times_single_calls(point) && !point.call_seconds.empty())
      m.p99 = quantile(point.call_seconds, 0.99);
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

/// Adds one sweep for each target.
void SweepTimer::add_sweeps(Call call) {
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
bool SweepTimer::is_left_out(const Call& call, const Capabilities& capabilities) const {
  if (!contains(capabilities.collectives, call.collective)) return plan_.any_collective;
  return call.in_place && !capabilities.works_in_place(call.collective) &&
         (plan_.placements.size() > 1 || plan_.any_collective);
}

Sweep SweepTimer::new_sweep(const Call& call, const BenchTarget& bench_target) const {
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

/// A graph, or a group that is waited for as a whole, shows only the mean of its calls.
bool SweepTimer::times_single_calls(const SweepPoint& point) const {
  const CallStyle& style = point.style;
  const bool is_queued = bench_targets_[point.bench_target].runner().capabilities().on_gpu &&
                         style.blocking == Blocking::never;
  return style.graph_launches == 0 &&
         (style.group == 1 || !(is_queued || style.blocking == Blocking::each_group_and_meet));
}

void SweepTimer::size_batch(SweepPoint& point, double seconds, double duration) const {
  point.estimate = seconds;
  const std::size_t most = point.style.ranks_meet() ? max_calls_with_barriers : SIZE_MAX;
  point.calls =
      plan_.calls.value_or(std::min(static_cast<std::size_t>(duration / seconds) + 1, most));
}

std::string SweepTimer::label(const SweepPoint& point) const {
  return fmt::format("{}: {}", byte_size(point.call.bytes(ranks_)),
                     bench_targets_[point.bench_target].name());
}

TimedCall SweepTimer::request_for(const SweepPoint& point, std::size_t calls,
                                  double seconds) const {
  const double batch = point.estimate * static_cast<double>(calls) * point.launches();
  const std::size_t min_batches = calls < 3 ? 3 : 1;
  const bool clocks_apart =
      point.estimate / static_cast<double>(point.style.group) < long_call_seconds &&
      point.style.blocking == Blocking::never;
  return {.warmup_calls = std::max<std::size_t>(plan_.warmup_calls.value_or(calls), 1),
          .calls = calls,
          .batches = std::clamp(static_cast<std::size_t>(seconds / batch), min_batches,
                                point.style.ranks_meet() ? 3 : max_batches),
          .clocked_calls = clocks_apart ? max_clocked_calls / point.style.group + 1 : 0,
          .reference = reference_for(point)};
}

Reference SweepTimer::reference_for(const SweepPoint& point) const {
  if (point.call.collective != Collective::all_reduce) return Reference::none;
  if (plan_.bare_loop && bench_targets_[point.bench_target].name() == "mpi")
    return Reference::bare_loop;
  return plan_.local_add ? Reference::local_add : Reference::none;
}

/// An exact target is timed on inputs that add exactly, and calibrated on ones that round. A
/// codec is timed on dense inputs, since zeros might be quicker, and calibrated on ones that
/// would show a lost rank.
Case SweepTimer::case_for(const SweepPoint& point, bool is_timed) {
  Call call = point.call;
  call.seed = random_.up_to(UINT32_MAX);
  call.layout.registered =
      point.style.registration != Registration::none &&
      bench_targets_[point.bench_target].runner().capabilities().shares_buffers;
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

std::optional<Timing> SweepTimer::time_point(SweepPoint& point, bool is_timed, TimedCall request) {
  BenchTarget& bench_target = bench_targets_[point.bench_target];
  Timing timing;
  const auto seconds = bench_target.attempt([&]() -> std::optional<double> {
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
                                        calls * point.launches() * point.estimate, by_rank);
    // A batch is sized by the slowest rank, since another may only hand its data over.
    timing = combine(by_rank, is_timed ? plan_.over_ranks : OverRanks::slowest);
    Verdict verdict = judge(request.tried, outcome, {runner.capabilities()});
    explain_wrong_value(request.tried, verdict, {},
                        [&](const Case& other) { return CaseRunner(runner, "").probe(other); });
    if (!bench_target.accept(request.tried, verdict)) return std::nullopt;

    if (request.reference != Reference::none)
      point.reference_ratios.push_back(median(timing.reference_batches) / median(timing.batches));
    if (!verdict.sent_bytes.empty())
      point.sent_bytes = *std::max_element(verdict.sent_bytes.begin(), verdict.sent_bytes.end());
    return median(timing.batches);
  });
  return seconds ? std::optional(std::move(timing)) : std::nullopt;
}

/// All targets keep their buffers at once, and each may need as much again for scratch.
void SweepTimer::require_memory(const ProcessRunner& runner, const Case& tried) {
  if (tried.bytes() <= largest_bytes_) return;
  const std::size_t more = 3 * (tried.bytes() - largest_bytes_) * static_cast<std::size_t>(ranks_) *
                           bench_targets_.size();
  if (more > runner.free_memory()) {
    throw EnvironmentError(fmt::format("buffers of {} do not fit in the free memory; lower -e",
                                       byte_size(tried.bytes())));
  }
  largest_bytes_ = tried.bytes();
}

/// Measures the link's bandwidth, as the best rate at any of a few sizes.
void SweepTimer::probe_link(std::size_t index) {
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

/// Efficiencies can be compared only if they share a link. So all targets on the host get the best
/// rate that any of them has shown, and so do all targets on GPUs.
void SweepTimer::set_link(Sweep& sweep, const BenchTarget& bench_target) const {
  sweep.link_bandwidth = plan_.link_bandwidth;
  sweep.link_source = "given";
  const bool on_gpus = bench_target.runner().target().traits().runs_on_gpus;
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const BackendTraits& traits = bench_targets_[index].runner().target().traits();
    if (links_[index].empty() || traits.runs_on_gpus != on_gpus ||
        median(links_[index]) <= sweep.link_bandwidth.value_or(0))
      continue;
    sweep.link_bandwidth = median(links_[index]);
    sweep.link_source = traits.link_probe;
  }
}

}  // namespace lockstep
