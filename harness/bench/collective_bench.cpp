#include "harness/bench/collective_bench.hpp"

#include <fmt/core.h>

#include "harness/bench/benchmarks.hpp"
#include "harness/bench/sweep_timer.hpp"

namespace lockstep {
namespace {

/// The total time of the batches for one point in one repetition.
constexpr double point_seconds = 8e-3;

Benchmark benchmark_of(SweepTimer& timer, SweepPoint& point, const BenchTarget& bench_target,
                       const std::function<void()>& announce) {
  const auto run = [&, announce](std::size_t calls) -> std::optional<double> {
    announce();
    const auto timing =
        timer.time_point(point, true, timer.request_for(point, calls, point_seconds));
    if (!timing) return std::nullopt;
    point.call_seconds.insert(point.call_seconds.end(), timing->calls.begin(), timing->calls.end());
    if (const auto probe = bench_target.probe(point.call.bytes(timer.sweep_of(point).ranks)))
      point.probes.push_back(*probe);
    return median(timing->batches);
  };
  const auto report = [&](std::size_t, double seconds) {
    point.samples.push_back(seconds / static_cast<double>(point.style.group));
    // Another process may have inflated the estimate. The batch would then be so short that its
    // start-up cost distorts the time.
    if (seconds < point.estimate / 2) timer.size_batch(point, seconds);
  };
  return {run, point.calls, report};
}

}  // namespace

void bench_collectives(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks,
                       std::size_t repetitions, MachineLoad& load, SpeedResults& results,
                       const BenchProgress& progress) {
  SweepTimer timer(bench_targets, plan, ranks);
  try {
    timer.calibrate(progress);
    for (std::size_t repetition = 0; repetition < repetitions; ++repetition) {
      timer.shut_down_workers();
      load.sample();
      timer.probe_links();
      std::vector<Benchmark> benchmarks;
      for (const std::span<SweepPoint> turn : timer.turns()) {
        // The order of the targets rotates with the repetition, so that each gets to go first.
        for (std::size_t i = 0; i < turn.size(); ++i) {
          SweepPoint& point = turn[(i + repetition) % turn.size()];
          if (point.calls == 0) continue;
          benchmarks.push_back(benchmark_of(timer, point, bench_targets[point.bench_target], [&] {
            progress(fmt::format("repetition {}, {}", repetition + 1, timer.label(point)));
          }));
        }
      }
      run_benchmarks(benchmarks, batch_seconds);
    }
  } catch (const std::exception&) {
    timer.report(repetitions, results);
    throw;
  }
  timer.report(repetitions, results);
}

}  // namespace lockstep
