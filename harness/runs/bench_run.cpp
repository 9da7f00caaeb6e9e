#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/bench/collective_bench.hpp"
#include "harness/bench/training_bench.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/output/text/check_text.hpp"
#include "harness/output/text/speed_text.hpp"
#include "harness/results/speed_file.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/supervisor/interrupt.hpp"

namespace lockstep {
namespace {

constexpr std::size_t most_sizes = 4096;
constexpr std::uint64_t most_bytes = std::uint64_t{64} << 30;

/// As nccl-tests takes them.
struct SizeRange {
  std::optional<std::uint64_t> least{};
  std::optional<std::uint64_t> most{};
  std::optional<std::uint64_t> step{};
  std::optional<std::uint64_t> factor{};

  std::vector<std::uint64_t> sizes() const {
    const std::uint64_t last = most.value_or(std::max<std::uint64_t>(least.value_or(0), 128 << 20));
    const std::uint64_t first = least.value_or(std::min<std::uint64_t>(8, last));
    if (first > last) throw UsageError("-b is larger than -e");
    if (last > most_bytes) throw UsageError("-e is above the limit of " + byte_size(most_bytes));
    const std::uint64_t times = factor.value_or(step ? 1 : 2);
    std::vector<std::uint64_t> all;
    for (std::uint64_t size = first; size <= last;
         size = times > 1 ? std::max<std::uint64_t>(size * times, 1)
                          : size + step.value_or(1 << 20)) {
      if (all.size() == most_sizes)
        throw UsageError(fmt::format("that is more than {} sizes; take larger steps", most_sizes));
      all.push_back(size);
    }
    return all;
  }
};

struct BenchOptions {
  std::vector<std::string> targets{};
  std::vector<int> worlds{};
  std::optional<int> ranks_per_node{};
  bool collectives = true;
  bool training = false;
  SizeRange range{};
  SweepPlan sweep{};
  TrainingPlan trainer{};
  std::size_t repetitions = 7;
  bool unpinned = false;
  bool check_declined = false;
  std::string known{};
  Named named{};
  bool allow_skips = false;
  LaunchOptions launch{.timeout = 10, .timed = true};
  Outputs outputs{};
};

/// From one rank, by doubling, if a single world was named.
std::vector<int> scaling_worlds(const std::vector<int>& given) {
  std::set<int> worlds(given.begin(), given.end());
  for (int world = 1; world < (given.size() == 1 ? given[0] : 2); world *= 2) worlds.insert(world);
  return {worlds.begin(), worlds.end()};
}

class BenchCommand {
 public:
  explicit BenchCommand(BenchOptions options)
      : options_(std::move(options)), console_(options_.outputs.takes_stdout()) {}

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
      settle(bench_target);
      results.push_back(bench_target.result());
    }
    print(results);

    Json document =
        options_.outputs.document_of("bench", results, options_.sweep.seed, options_.launch);
    add_to(document, speed_);
    const int code =
        options_.outputs.publish(document, exit_code(results, options_.outputs.strict));
    if (signal) throw Interrupted(*signal);
    return code;
  }

 private:
  void prepare() {
    if (options_.targets.empty())
      throw UsageError("bench needs a target, as in: lockstep bench ring mpi --ranks 2");
    if (options_.sweep.bare_loop && !contains(options_.targets, "mpi"))
      throw UsageError("--bare-loop is for the target mpi, which is not named");
    options_.sweep.sizes = options_.range.sizes();
    options_.named.worlds = options_.worlds;
    options_.trainer.seed = options_.sweep.seed;
    options_.launch.pinned = !options_.unpinned;
    options_.outputs.require_writable();
    if (!options_.known.empty()) known_ = KnownFindings::read(options_.known);
    if (options_.ranks_per_node) set_ranks_per_node(options_.targets, *options_.ranks_per_node);
    runners_ = load_targets(options_.targets, options_.launch,
                            options_.allow_skips ? &left_out_ : nullptr);
    for (ProcessRunner& runner : runners_) {
      bench_targets_.emplace_back(runner, known_);
      if (options_.worlds.empty() && own_world(runner)) options_.worlds = {*own_world(runner)};
    }
    if (options_.worlds.empty()) options_.worlds = {2};
    if (options_.worlds.back() > max_world)
      throw UsageError(fmt::format("no more than {} ranks can run", max_world));
    if (options_.sweep.root >= options_.worlds[0]) {
      throw UsageError(fmt::format("--root: {} is not one of {} ranks", options_.sweep.root,
                                   options_.worlds[0]));
    }
    if (options_.check_declined)
      speed_.warnings.emplace_back(
          "-c 0 has no effect: results are checked, outside the timed region");
    prepare_to_launch(options_.launch);
  }

  /// A file that fails its proof may have no order in which to run.
  void prove_file(BenchTarget& bench_target) {
    const std::optional<int> world = own_world(bench_target.runner());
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
    for (const int world : options_.collectives ? options_.worlds : std::vector<int>())
      bench_collectives(bench_targets_, options_.sweep, world, options_.repetitions, speed_,
                        progress);
    if (!options_.training) return;
    bench_training(bench_targets_, options_.trainer, scaling_worlds(options_.worlds),
                   options_.repetitions, speed_, progress);
  }

  /// A target that was wrong anywhere has no speed anywhere.
  void settle(BenchTarget& bench_target) {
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
    if (bench_target.is_out()) return;
    Named named = options_.named;
    // As in nccl-tests, a collective that does not reduce ignores the operator.
    const std::vector<Collective>& collectives = options_.sweep.collectives;
    if (std::none_of(collectives.begin(), collectives.end(), reduces)) named.ops.clear();
    if (!options_.collectives) named = {.worlds = named.worlds};
    result.unjudged = result.report.coverage.judged.missing(named);
    if (options_.collectives && !timed && result.unjudged.empty())
      result.unjudged.emplace_back("any collective that was asked for");
    if (options_.training && !trained) result.unjudged.emplace_back("the trainer suite");
  }

  void print(const std::vector<TargetResult>& results) {
    for (const Sweep& sweep : speed_.sweeps) {
      if (!sweep.measurements.empty()) console_.print(format_sweep(sweep) + "\n");
    }
    for (const Speedup& speedup : speedups(speed_)) console_.print(format_speedup(speedup) + "\n");
    for (const TargetResult& result : results) {
      const std::string table = format_training(speed_.training, result.target);
      if (!table.empty()) console_.print(table + "\n");
    }
    for (const std::string& warning : speed_.warnings) console_.print("WARN  " + warning);
    for (const TargetResult& result : results) {
      for (const Finding& finding : result.report.findings)
        console_.print(format_finding(result, finding) + "\n");
      console_.print(format_summary(result, options_.outputs.strict));
      if (result.status(options_.outputs.strict) != Status::fail) continue;
      console_.print(
          fmt::format("  no speed is reported; `lockstep check {}` finds the smallest case",
                      shell_word(result.target)));
    }
  }

  BenchOptions options_;
  Console console_;
  KnownFindings known_;
  std::vector<TargetResult> left_out_;
  std::list<ProcessRunner> runners_;
  std::deque<BenchTarget> bench_targets_;
  SpeedResults speed_;
};

Flags sweep_flags(BenchOptions& o) {
  constexpr std::uint64_t most_calls = 100'000'000;
  return {value("-b,--minbytes", "SIZE", "The first size (default 8)",
                [&o](Text given) { o.range.least = given == "0" ? 0 : parse_bytes(given); }),
          value("-e,--maxbytes", "SIZE", "The last size (default 128M)",
                [&o](Text given) { o.range.most = parse_bytes(given); }),
          value("-f,--stepfactor", "N", "Multiply the size by this (default 2)",
                [&o](Text given) { o.range.factor = parse_whole(given, 1, 1 << 20); }),
          value("-i,--stepbytes", "SIZE", "Or add this to it",
                [&o](Text given) { o.range.step = parse_bytes(given); }),
          list("-d,--datatype,--dtype", "LIST", "Types, or all (default float)",
               [&o](Text given) {
                 o.sweep.dtypes = parse_list<DType>(given);
                 o.named.dtypes = parse_named<DType>(given);
               }),
          list("-o,--op", "LIST", "Operators, or all (default sum)",
               [&o](Text given) {
                 o.sweep.ops = parse_list<Op>(given);
                 o.named.ops = parse_named<Op>(given);
               }),
          list("--collective", "LIST", "Collectives, or all (default all_reduce)",
               [&o](Text given) {
                 o.sweep.collectives = parse_list<Collective>(given);
                 o.named.collectives = parse_named<Collective>(given);
               }),
          value("-r,--root", "RANK", "Of a broadcast (default 0)",
                [&o](Text given) {
                  o.sweep.root = static_cast<int>(parse_whole(given, 0, max_world));
                }),
          value("--placement", "NAME", "in-place, out-of-place or both (the default)",
                [&o](Text given) {
                  const std::vector<std::string> names{"in-place", "out-of-place", "both"};
                  if (!contains(names, given))
                    throw UsageError(unknown_word("placement", given, names));
                  if (given != "both") o.sweep.placements = {given == "in-place"};
                }),
          value("-n,--iters", "N", "Calls in a timed batch (default: as many as take 0.5 ms)",
                [&o](Text given) { o.sweep.calls = parse_whole(given, 1, most_calls); }),
          value("-w,--warmup_iters", "N", "Calls before the batches (default: one batch)",
                [&o](Text given) { o.sweep.warmup_calls = parse_whole(given, 0, most_calls); }),
          value("-c,--check", "N", "As in nccl-tests; but results are always checked",
                [&o](Text given) { o.check_declined = parse_whole(given, 0, most_calls) == 0; }),
          value("--link-bandwidth", "RATE",
                "The limit for efficiency, such as 450GB/s (default: measure it)",
                [&o](Text given) { o.sweep.link_bandwidth = parse_bandwidth(given); }),
          toggle("--bare-loop", "Hold the timing of mpi to a bare MPI_Allreduce loop",
                 o.sweep.bare_loop),
          toggle("--local-add", "Show each all-reduce against adding two local buffers of its size",
                 o.sweep.local_add)};
}

}  // namespace

Command bench_command() {
  const auto state = std::make_shared<BenchOptions>();
  BenchOptions& o = *state;
  const Flags what{
      words("TARGET", "What to time; the first is shown against each of the others", o.targets),
      list("--ranks", "LIST", "World sizes (default 2)",
           [&o](Text given) { o.worlds = parse_worlds(given, max_world); }),
      value("-g,--ngpus", "N", "The world, where --ranks does not give it",
            [&o](Text given) {
              if (o.worlds.empty()) o.worlds = {static_cast<int>(parse_whole(given, 1, max_world))};
            }),
      ranks_per_node_flag(o.ranks_per_node),
      list("--suite", "LIST", "collectives (the default), train, or both", [&o](Text given) {
        const std::vector<std::string> names{"collectives", "train"};
        const std::vector<std::string> chosen = parse_items(given);
        for (Text name : chosen) {
          if (!contains(names, name)) throw UsageError(unknown_word("suite", name, names));
        }
        o.collectives = contains(chosen, "collectives");
        o.training = contains(chosen, "train");
      })};
  const Flags how{
      value("--strategy", "NAME", "For the trainer suite: ddp, zero1, zero2 or fsdp (default ddp)",
            [&o](Text given) { o.trainer.strategy = parse<Strategy>(given); }),
      value("--micro-batch", "ROWS", "For the trainer suite (default 16)",
            [&o](Text given) { o.trainer.rows_per_rank = parse_whole(given, 1, 4096); }),
      value("-N,--repetitions,--run_cycles", "N", "Each on fresh workers (default 7)",
            [&o](Text given) { o.repetitions = parse_whole(given, 1, 1000); }),
      toggle("--no-pin", "Do not keep each rank on a core of its own", o.unpinned),
      seed_flag(o.sweep.seed),
      text("--known", "FILE", "Time a target in spite of these findings, but for wrong results",
           o.known),
      allow_skips_flag(o.allow_skips),
      toggle("--strict", "Fail on warnings too", o.outputs.strict),
      json_flag(o.outputs.json)};
  return {"bench", "Time targets side by side, and check every size",
          what + sweep_flags(o) + how + launch_flags(o.launch) + metrics_flags(o.outputs),
          "  lockstep bench mpi:./libmine.so:my_allreduce mpi --ranks 4 -b 8 -e 128M -f 2\n"
          "  lockstep bench ring@mpi --ranks 4 --suite train\n"
          "  lockstep bench mpi --json new.json --push http://localhost:9091 --label branch=main",
          [state] { return BenchCommand(*state).run(); }};
}

}  // namespace lockstep
