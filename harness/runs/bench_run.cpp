#include "harness/runs/bench_run.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/check_text.hpp"
#include "harness/output/text/speed_text.hpp"
#include "harness/results/speed_file.hpp"
#include "harness/runs/ignored_flags.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/runs/target_proof.hpp"
#include "harness/runs/target_results.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/outer_launcher.hpp"

namespace lockstep {
namespace {

constexpr std::size_t default_repetitions = 7;
constexpr std::uint64_t default_max_bytes = 128 << 20;
/// On the host, larger calls are too slow for the gate to decide in its default time.
constexpr std::uint64_t default_max_bytes_of_host_gate = 8 << 20;
constexpr std::size_t max_sizes = 4096;
constexpr std::uint64_t max_bench_bytes = std::uint64_t{64} << 30;

std::vector<std::uint64_t> sizes_in(const SizeRange& range, std::uint64_t default_max) {
  const auto& [min_bytes, max_bytes, step, factor] = range;
  const std::uint64_t last =
      max_bytes.value_or(std::max<std::uint64_t>(min_bytes.value_or(0), default_max));
  const std::uint64_t first = min_bytes.value_or(std::min<std::uint64_t>(8, last));
  if (first > last) throw UsageError("-b is larger than -e");
  if (last > max_bench_bytes)
    throw UsageError("-e is above the limit of " + byte_size(max_bench_bytes));
  const std::uint64_t times = factor.value_or(step ? 1 : 2);
  std::vector<std::uint64_t> all;
  for (std::uint64_t size = first; size <= last;
       size = times > 1 ? std::max<std::uint64_t>(size * times, 1)
                        : size + step.value_or(1 << 20)) {
    if (all.size() == max_sizes)
      throw UsageError(fmt::format("that is more than {} sizes; take larger steps", max_sizes));
    all.push_back(size);
  }
  return all;
}

/// Returns the worlds for the trainer suite, which always include one rank. A single named world
/// also gets the powers of two below it.
std::vector<int> scaling_worlds(const std::vector<int>& given) {
  std::set<int> worlds(given.begin(), given.end());
  for (int world = 1; world < (given.size() == 1 ? given[0] : 2); world *= 2) worlds.insert(world);
  return {worlds.begin(), worlds.end()};
}

class BenchRun {
 public:
  explicit BenchRun(BenchOptions options)
      : options_(std::move(options)),
        console_(options_.outputs.takes_stdout() || options_.gate.markdown == "-") {
    if (!options_.gate.against.empty()) gate_.emplace(options_.gate);
  }

  int run() {
    prepare();
    std::optional<int> signal;
    try {
      measure();
    } catch (const Interrupted& interrupted) {
      signal = interrupted.signal;
    }
    std::vector<TargetResult> results = left_out_;
    for (BenchTarget& bench_target : bench_targets_) {
      if (signal) bench_target.result().incomplete_reason = "interrupted";
      finish_result(bench_target);
      results.push_back(bench_target.result());
    }
    warn_if_busy();
    if (gate_) gate_->conclude(bench_targets_, options_.outputs.strict);
    print(results);

    Json document =
        options_.outputs.document_of("bench", results, options_.sweep.seed, options_.launch);
    add_to(document, speed_);
    // A fault of the old target is no reason to fail the change, which may well mend it.
    if (gate_ && bench_targets_.size() == 2) results.pop_back();
    int code = exit_code(results, options_.outputs.strict);
    if (gate_) {
      gate_->add_to(document);
      code = gate_->finish(code);
    }
    code = options_.outputs.publish(document, code);
    if (signal) throw Interrupted(*signal);
    return code;
  }

 private:
  void prepare() {
    if (options_.targets.empty())
      throw UsageError("bench needs a target, as in: lockstep bench ring mpi --ranks 2");
    prepare_gate();
    if (options_.sweep.bare_loop && !contains(options_.targets, "mpi"))
      throw UsageError("--bare-loop is for the target mpi, which is not named");
    choose_sizes(/*all_on_gpus=*/false);
    if (!options_.training) {
      require_lossy_call(options_.launch, options_.sweep.collectives, options_.sweep.dtypes,
                         options_.sweep.ops);
    }
    if (options_.sweep.style.graph_launches > 0 && options_.sweep.style.blocking != Blocking::never)
      throw UsageError("give -G or -z, not both: a graph cannot wait between its calls");
    apply_threads_and_gpus();
    options_.named.worlds = options_.worlds;
    options_.trainer.seed = options_.sweep.seed;
    options_.launch.pinned = !options_.unpinned;
    options_.outputs.require_writable();
    if (!options_.known.empty()) known_ = KnownFindings::read(options_.known);
    if (options_.ranks_per_node) set_ranks_per_node(options_.targets, *options_.ranks_per_node);
    runners_ = load_targets(options_.targets, options_.launch,
                            {.left_out = &left_out_,
                             .allow_skips = options_.allow_skips,
                             .keeps_repeats = gate_.has_value()});
    choose_sizes(std::ranges::all_of(
        runners_, [](const ProcessRunner& any) { return any.target().traits().runs_on_gpus; }));
    for (ProcessRunner& runner : runners_) {
      bench_targets_.emplace_back(runner, known_);
      if (options_.worlds.empty() && schedule_file_world(runner))
        options_.worlds = {*schedule_file_world(runner)};
    }
    if (options_.worlds.empty()) options_.worlds = {2};
    if (options_.sweep.ops == std::vector{Op::sum} && options_.named.ops.empty()) choose_ops();
    if (options_.worlds.back() > max_world)
      throw UsageError(fmt::format("no more than {} ranks can run", max_world));
    if (options_.sweep.root.value_or(0) >= options_.worlds[0]) {
      throw UsageError(fmt::format("--root: {} is not one of {} ranks", *options_.sweep.root,
                                   options_.worlds[0]));
    }
    speed_.warnings = warnings_about_flags(options_, bench_targets_);
    prepare_to_launch(options_.launch);
  }

  /// This is first called before the targets are loaded, so that a bad range is refused at once.
  void choose_sizes(bool all_on_gpus) {
    options_.sweep.sizes = sizes_in(
        options_.range, gate_ && !all_on_gpus ? default_max_bytes_of_host_gate : default_max_bytes);
  }

  void prepare_gate() {
    const GateOptions& gate = options_.gate;
    if (!gate_ && !gate.flag_for_gate.empty())
      throw UsageError(gate.flag_for_gate + " needs --against, which names the old target");
    if (!gate_) return;
    if (options_.targets.size() > 1)
      throw UsageError("--against takes one new target, as in: lockstep bench NEW --against OLD");
    if (options_.training) {
      throw UsageError(
          "--against times only collectives; for the trainer suite, name both targets and use "
          "`lockstep compare --reference`");
    }
    const Outputs& outputs = options_.outputs;
    require_outputs({{"--json", outputs.json},
                     {"--textfile", outputs.textfile},
                     {"--markdown", gate.markdown}});
    options_.targets.push_back(gate.against);
  }

  /// This machine's load says nothing about ranks that run on others.
  void warn_if_busy() {
    if (std::ranges::all_of(runners_, &ProcessRunner::is_spread)) return;
    speed_.busy_cores = load_.busy_cores();
    if (!speed_.busy_cores) return;
    speed_.warnings.push_back(fmt::format(
        "the machine is busy: other programs used {:.1f} of its cores, so rely only on ratios "
        "within this run",
        *speed_.busy_cores));
  }

  /// Works out the world as nccl-tests does, and clears the options that have been used for it.
  /// Scripts rely on -g being ignored where --ranks or a launcher gives the world.
  void apply_threads_and_gpus() {
    if (options_.worlds.empty() && (options_.threads || options_.gpus_per_thread))
      options_.worlds = {std::exchange(options_.gpus_per_thread, {}).value_or(1)};
    else if (launched_copies() == 1 || options_.worlds != std::vector{launched_copies()})
      return;
    options_.worlds[0] *= std::exchange(options_.threads, {}).value_or(1);
  }

  /// A hook has only the mean, so the targets beside it are timed on that too, if they have it.
  void choose_ops() {
    std::set<Op> ops;
    bool has_hook = false;
    for (const ProcessRunner& runner : runners_) {
      has_hook = has_hook || runner.capabilities().gradient_hook;
      ops.insert(contains(runner.capabilities().ops, Op::avg) ? Op::avg : Op::sum);
    }
    if (has_hook) options_.sweep.ops.assign(ops.begin(), ops.end());
  }

  /// Proves a schedule file before it is timed, because one that fails its proof may have no valid
  /// order in which to run.
  void prove_file(BenchTarget& bench_target) {
    const std::optional<int> world = schedule_file_world(bench_target.runner());
    if (!world) return;
    prove_target(bench_target.runner(), {{*world}}, bench_target.result(), console_);
    known_.apply(bench_target.result());
  }

  void measure() {
    if (bench_targets_.empty()) return;
    const auto progress = [&](const std::string& line) {
      if (console_.wants_progress()) console_.progress(line);
    };
    for (BenchTarget& bench_target : bench_targets_) prove_file(bench_target);
    if (gate_) {
      return gate_->measure(bench_targets_, options_.sweep, options_.worlds,
                            options_.repetitions.value_or(SIZE_MAX), load_, speed_, progress);
    }
    const std::size_t repetitions = options_.repetitions.value_or(default_repetitions);
    for (const int world : options_.collectives ? options_.worlds : std::vector<int>())
      bench_collectives(bench_targets_, options_.sweep, world, repetitions, load_, speed_,
                        progress);
    if (!options_.training) return;
    bench_training(bench_targets_, options_.trainer, scaling_worlds(options_.worlds), repetitions,
                   load_, speed_, progress);
  }

  /// Completes a target's result. If the target was wrong in any case, all of its timings are
  /// withdrawn.
  void finish_result(BenchTarget& bench_target) {
    const bool wrong = bench_target.result().status(options_.outputs.strict) == Status::fail;
    bool timed = false;
    bool trained = false;
    for (Sweep& sweep : speed_.sweeps) {
      if (sweep.target != bench_target.name()) continue;
      timed = timed || !sweep.measurements.empty();
      if (!wrong) continue;
      sweep.verdict = Status::fail;
      sweep.measurements.clear();
      sweep.link_bandwidth.reset();
    }
    for (TrainingMeasurement& measurement : speed_.training) {
      if (measurement.target != bench_target.name()) continue;
      trained = trained || (measurement.verdict == Status::pass &&
                            measurement.ranks == options_.worlds.back());
      if (wrong) measurement.verdict = Status::fail;
    }
    TargetResult& result = bench_target.result();
    result.skips_allowed = options_.allow_skips;
    if (bench_target.is_disqualified()) return;
    NamedByUser named = options_.named;
    // As in nccl-tests, a collective that does not reduce ignores the operator.
    const std::vector<Collective>& collectives = options_.sweep.collectives;
    if (std::none_of(collectives.begin(), collectives.end(), reduces)) named.ops.clear();
    if (!options_.collectives) named = {.worlds = named.worlds};
    const JudgedCalls& judged = result.report.coverage.judged;
    result.unjudged = judged.missing(named);
    // This is asked apart, since the trainers' all-reduce counts whichever collectives are named.
    if (must_judge_compression(bench_target.runner().capabilities().lossy)) {
      for (const std::string& gap : judged.missing({.worlds = named.worlds, .lossy = true})) {
        if (!contains(result.unjudged, gap)) result.unjudged.push_back(gap);
      }
    }
    if (options_.collectives && !timed && result.unjudged.empty())
      result.unjudged.emplace_back("any collective that was asked for");
    if (options_.training && !trained) result.unjudged.emplace_back("the trainer suite");
  }

  /// Whether the declaration covers any call that was asked for. The trainer suite sums in f32.
  bool must_judge_compression(const std::optional<Lossy>& lossy) const {
    const SweepPlan& sweep = options_.sweep;
    return lossy &&
           (options_.training || covers_any(*lossy, sweep.collectives, sweep.dtypes, sweep.ops));
  }

  void print_speeds(const std::vector<TargetResult>& results) {
    for (const Sweep& sweep : speed_.sweeps) {
      if (!sweep.measurements.empty()) console_.print(format_sweep(sweep) + "\n");
    }
    for (const Speedup& speedup : speedups(speed_)) console_.print(format_speedup(speedup) + "\n");
    for (const TargetResult& result : results) {
      const std::string table = format_training(speed_.training, result.target);
      if (!table.empty()) console_.print(table + "\n");
    }
  }

  void print(const std::vector<TargetResult>& results) {
    if (!gate_) print_speeds(results);
    for (const std::string& warning : speed_.warnings) console_.print("WARN  " + warning);
    for (const TargetResult& result : results) {
      for (const Finding& finding : result.report.findings)
        console_.print(format_finding(result, finding) + "\n");
      console_.print(format_summary(result, options_.outputs.strict));
      if (result.status(options_.outputs.strict) != Status::fail) continue;
      console_.print(
          fmt::format("  no speed is reported; `lockstep check {}{}` finds the smallest case",
                      shell_word(result.target), flags_for_check(result)));
    }
    if (!gate_) return;
    console_.print();
    gate_->print(console_);
  }

  /// Returns what a check needs in order to make calls like the one that failed.
  std::string flags_for_check(const TargetResult& result) const {
    std::string flags = options_.launch.lossy ? " " + describe(*result.lossy) : "";
    const std::vector<Finding>& findings = result.report.findings;
    if (findings.empty() || findings[0].tried.calls.empty()) return flags;
    const Call& call = findings[0].tried.calls.back();
    if (call.collective != Collective::all_reduce)
      flags += " --collective " + name_of(call.collective);
    if (call.op == Op::mulsum) flags += " --op mulsum";
    return flags;
  }

  BenchOptions options_;
  Console console_;
  KnownFindings known_;
  std::vector<TargetResult> left_out_;
  std::list<ProcessRunner> runners_;
  std::deque<BenchTarget> bench_targets_;
  SpeedResults speed_;
  MachineLoad load_;
  std::optional<GateRun> gate_;
};

}  // namespace

int run_bench(BenchOptions options) { return BenchRun(std::move(options)).run(); }

}  // namespace lockstep
