#include "harness/bench/training_bench.hpp"

#include <fmt/core.h>

#include "harness/bench/benchmarks.hpp"
#include "properties/findings/case_runner.hpp"

namespace lockstep {
namespace {

constexpr std::size_t layers = 8;
constexpr std::size_t width = 256;
/// The default bucket holds one layer's gradient in f32, so that the backward pass has several
/// buckets to overlap.
constexpr std::size_t default_bucket_bytes = width * width * 4;
constexpr std::size_t judged_steps = 2;
constexpr std::size_t warmup_steps = 2;
constexpr std::size_t timed_steps = 7;

struct TrainingPoint {
  BenchTarget* bench_target;
  TrainingMeasurement measurement;
  bool judged = false;
  /// The seconds spent computing, by rank and step.
  std::vector<std::vector<double>> working{};
  std::vector<std::vector<double>> waiting{};
};

class TrainingBench {
 public:
  TrainingBench(std::deque<BenchTarget>& bench_targets, const TrainingPlan& plan,
                const std::vector<int>& worlds)
      : bench_targets_(bench_targets), plan_(plan) {
    const auto rows = [&](int world) {
      return plan.rows_per_rank * static_cast<std::size_t>(world);
    };
    const int largest = worlds.back();
    for (const int world : worlds) {
      add("weak", world, rows(world), 1, default_bucket_bytes);
      add("strong", world, rows(largest), 1, default_bucket_bytes);
    }
    add("no-overlap", largest, rows(largest), 1, default_bucket_bytes);
    // Under FSDP a bucket is a layer, whatever its size.
    for (const std::size_t times : {1U, 2U, 4U, 16U}) {
      if (plan.strategy != Strategy::fsdp)
        add("bucket", largest, rows(largest), 1, times * default_bucket_bytes);
    }
    for (const std::size_t parts : {1U, 2U, 4U})
      add("accumulate", largest, parts * rows(largest), parts, default_bucket_bytes);
  }

  void repeat(std::size_t repetition, MachineLoad& load, const BenchProgress& progress) {
    for (BenchTarget& bench_target : bench_targets_) bench_target.runner().shut_down_workers();
    load.sample();
    std::vector<Benchmark> benchmarks;
    for (TrainingPoint& point : points_) {
      benchmarks.push_back(
          {[&, repetition](std::size_t steps) {
             progress(fmt::format("repetition {}, {}: {}", repetition + 1,
                                  point.measurement.describe(), point.bench_target->name()));
             return point.bench_target->attempt([&] { return time(point, steps); });
           },
           timed_steps,
           [&](std::size_t, double seconds) { point.measurement.samples.push_back(seconds); }});
    }
    run_benchmarks(benchmarks, 0);
  }

  void report(SpeedResults& results) {
    for (TrainingPoint& point : points_) {
      TrainingMeasurement& m = point.measurement;
      m.machine = point.bench_target->machine(m.ranks);
      if (m.samples.empty()) {
        m.verdict = Status::skipped;
        continue;
      }
      m.seconds = median(m.samples);
      m.waiting_seconds = m.seconds;
      for (const auto& steps : point.working) m.working_seconds.push_back(median(steps));
      for (const auto& steps : point.waiting)
        m.waiting_seconds = std::min(m.waiting_seconds, median(steps));
    }
    for (TrainingPoint& point : points_) {
      if (point.measurement.verdict == Status::pass) derive_efficiency(point.measurement);
      results.training.push_back(point.measurement);
    }
  }

 private:
  void add(const char* study, int ranks, std::size_t batch, std::size_t accumulate,
           std::size_t bucket_bytes) {
    for (BenchTarget& bench_target : bench_targets_) {
      points_.push_back({&bench_target,
                         {bench_target.name(), study, name_of(plan_.strategy), ranks, batch,
                          accumulate, bucket_bytes}});
    }
  }

  Case case_for(const TrainingPoint& point, std::size_t steps) const {
    const TrainingMeasurement& m = point.measurement;
    const SyntheticJob job{.dtype = DType::f32,
                           .model = {.widths = std::vector(layers + 1, width)},
                           .optimizer = {.lr = 0.01},
                           .sampler = {.batch = m.batch, .epochs = steps, .seed = plan_.seed},
                           .rows = m.batch,
                           .seed = plan_.seed};
    const Settings settings{.strategy = plan_.strategy,
                            .accumulate = m.accumulate,
                            .bucket_bytes = m.bucket_bytes,
                            .overlap = m.study != "no-overlap",
                            .lossy = point.bench_target->runner().capabilities().lossy};
    return {.ranks = m.ranks, .training = TrainingCase{job, settings}};
  }

  /// Returns the median time of a step, multiplied by `steps`.
  std::optional<double> time(TrainingPoint& point, std::size_t steps) {
    BenchTarget& bench_target = *point.bench_target;
    if (!point.judged) {
      const Case tried = case_for(point, judged_steps);
      point.judged =
          bench_target.accept(tried, CaseRunner(bench_target.runner(), "").run(tried, {}));
      if (!point.judged) return std::nullopt;
    }

    const Case tried = case_for(point, warmup_steps + steps);
    TrainingRun run{
        .job = tried.training->job.build(), .settings = tried.training->settings, .timed = true};
    run.start = initial_state(run.job);
    point.working.resize(static_cast<std::size_t>(tried.ranks));
    point.waiting.resize(point.working.size());
    std::vector<double> slowest;
    bool same_loss = true;
    const auto on_step = [&](const std::vector<StepReport>& reports) {
      if (reports[0].step < warmup_steps) return;
      double& longest = slowest.emplace_back();
      for (std::size_t rank = 0; rank < reports.size(); ++rank) {
        const StepReport& report = reports[rank];
        longest = std::max(longest, report.seconds);
        point.working[rank].push_back(report.seconds - report.waiting_seconds);
        point.waiting[rank].push_back(report.waiting_seconds);
        same_loss = same_loss && report.loss == reports[0].loss;
      }
    };
    Verdict verdict = judge_ending(bench_target.runner().train(tried.ranks, run, on_step, {}));
    if (!same_loss) {
      verdict.symptoms.push_back(
          {Cause::ranks_differ, "the ranks disagree on the loss of a timed step"});
    }
    if (!bench_target.accept(tried, verdict) || slowest.empty()) return std::nullopt;
    if (const auto probe = bench_target.probe(layers * default_bucket_bytes))
      point.measurement.probes.push_back(*probe);
    return median(slowest) * static_cast<double>(steps);
  }

  const TrainingMeasurement* find(const std::string& target, const std::string& study,
                                  int ranks) const {
    for (const TrainingPoint& point : points_) {
      const TrainingMeasurement& m = point.measurement;
      if (m.target == target && m.study == study && m.ranks == ranks && m.verdict == Status::pass)
        return &m;
    }
    return nullptr;
  }

  void derive_efficiency(TrainingMeasurement& m) const {
    if (m.study != "weak" && m.study != "strong") return;
    if (const auto* alone = find(m.target, m.study, 1))
      m.efficiency = alone->seconds / m.seconds / (m.study == "strong" ? m.ranks : 1);
    const auto* serial = m.study == "weak" ? find(m.target, "no-overlap", m.ranks) : nullptr;
    // The share is computed from whole steps. Less waiting is no gain if the reduction took its
    // time from the core that runs the backward pass.
    if (serial != nullptr && m.ranks > 1 && serial->waiting_seconds > 0)
      m.hidden_share =
          std::clamp((serial->seconds - m.seconds) / serial->waiting_seconds, 0.0, 1.0);
  }

  std::deque<BenchTarget>& bench_targets_;
  const TrainingPlan& plan_;
  std::vector<TrainingPoint> points_;
};

}  // namespace

void bench_training(std::deque<BenchTarget>& bench_targets, const TrainingPlan& plan,
                    const std::vector<int>& worlds, std::size_t repetitions, MachineLoad& load,
                    SpeedResults& results, const BenchProgress& progress) {
  TrainingBench bench(bench_targets, plan, worlds);
  try {
    for (std::size_t repetition = 0; repetition < repetitions; ++repetition)
      bench.repeat(repetition, load, progress);
  } catch (const std::exception&) {
    bench.report(results);
    throw;
  }
  bench.report(results);
}

}  // namespace lockstep
