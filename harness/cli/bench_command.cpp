#include "harness/cli/commands.hpp"
#include "harness/cli/nccl_tests_flags.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/bench_run.hpp"

namespace lockstep {
namespace {

Flags sweep_flags(BenchOptions& o) {
  constexpr std::uint64_t max_calls = 100'000'000;
  return {value("-b,--minbytes", "SIZE", "The first size (default 8)",
                [&o](Text given) { o.range.min_bytes = given == "0" ? 0 : parse_bytes(given); }),
          value("-e,--maxbytes", "SIZE",
                "The last size (default 128M, or 8M for --against on the host)",
                [&o](Text given) { o.range.max_bytes = parse_bytes(given); }),
          value("-f,--stepfactor", "N", "Multiply the size by this (default 2)",
                [&o](Text given) { o.range.factor = parse_whole(given, 1, 1 << 20); }),
          value("-i,--stepbytes", "SIZE", "Add this to the size, instead of multiplying it",
                [&o](Text given) { o.range.step = parse_bytes(given); }),
          enum_list("-d,--datatype,--dtype", "Types, or all (default float)", o.sweep.dtypes,
                    o.named.dtypes),
          list("-o,--op", "LIST", "Operators, or all (default sum)",
               [&o](Text given) {
                 o.sweep.ops = given == "all" ? arithmetic_ops() : parse_list<Op>(given);
                 o.named.ops = given == "all" ? std::vector<Op>() : o.sweep.ops;
                 if (!std::ranges::all_of(o.sweep.ops, is_arithmetic))
                   throw UsageError("only " + joined(names_of(arithmetic_ops())) +
                                    " and mulsum are timed");
               }),
          list("--collective", "LIST", "Collectives, or all (default all_reduce)",
               [&o](Text given) {
                 refuse_other_nccl_tests(given);
                 o.sweep.any_collective = given == "all";
                 o.sweep.collectives = parse_list<Collective>(given);
                 if (!o.sweep.any_collective) o.named.collectives = o.sweep.collectives;
               }),
          value("-r,--root", "RANK", "The root, or all for a sweep from each (default 0)",
                [&o](Text given) {
                  o.sweep.root.reset();
                  if (given != "all")
                    o.sweep.root = static_cast<int>(parse_whole(given, 0, max_world));
                }),
          value("--share-bytes", "N",
                "Round each rank's share down to a multiple of this; nccl-tests has 16",
                [&o](Text given) {
                  o.sweep.share_bytes = parse_whole(given, 1, CallLimits::max_multiple);
                }),
          value("--placement", "NAME", "in-place, out-of-place or both (the default)",
                [&o](Text given) {
                  const std::vector<std::string> names{"in-place", "out-of-place", "both"};
                  if (!contains(names, given))
                    throw UsageError(unknown_word("placement", given, names));
                  if (given != "both") o.sweep.placements = {given == "in-place"};
                }),
          value("-n,--iters", "N", "Calls in a timed batch (default: as many as take 0.5 ms)",
                [&o](Text given) { o.sweep.calls = parse_whole(given, 1, max_calls); }),
          value("-w,--warmup_iters", "N", "Calls before the batches (default: one batch)",
                [&o](Text given) { o.sweep.warmup_calls = parse_whole(given, 0, max_calls); }),
          value("-c,--check", "N", "Accepted as in nccl-tests, but results are always checked",
                [&o](Text given) { o.asked_not_to_check = parse_whole(given, 0, max_calls) == 0; }),
          value("--link-bandwidth", "RATE",
                "The bandwidth that counts as 100%, such as 450GB/s (default: measure it)",
                [&o](Text given) { o.sweep.link_bandwidth = parse_bandwidth(given); }),
          toggle("--bare-loop", "Compare the timing of mpi with a bare MPI_Allreduce loop",
                 o.sweep.bare_loop),
          toggle("--local-add", "Show each all-reduce against adding two local buffers of its size",
                 o.sweep.local_add)};
}

Flags gate_flags(GateOptions& gate) {
  Flags flags{min_effect_flag(gate.rules), must_detect_flag(gate.rules),
              value("--time", "TIME",
                    "The most time for --against (default 45s, or 5m on GPUs and in Python)",
                    [&gate](Text given) { gate.seconds = parse_seconds(given); }),
              markdown_flag(gate.markdown)};
  for (Flag& flag : flags) {
    flag.take = [&gate, name = flag.name,
                 take = flag.take](const std::vector<std::string>& values) {
      gate.flag_for_gate = name;
      take(values);
    };
  }
  return Flags{text("--against", "OLD", "Exit 1 if the target is slower than this one",
                    gate.against)} +
         flags;
}

}  // namespace

Command bench_command() {
  const auto state = std::make_shared<BenchOptions>();
  BenchOptions& o = *state;
  const Flags what{
      words("TARGET", "What to time; the first is compared with each of the others", o.targets),
      list("--ranks", "LIST", "World sizes (default 2)",
           [&o](Text given) { o.worlds = parse_worlds(given, max_world); }),
      value("-g,--ngpus", "N",
            "The number of ranks for each of -t's threads, unless --ranks is given",
            [&o](Text given) {
              o.gpus_per_thread = static_cast<int>(parse_whole(given, 1, max_world));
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
      value("--micro-batch", "ROWS", "Rows on each rank in the trainer suite (default 16)",
            [&o](Text given) { o.trainer.rows_per_rank = parse_whole(given, 1, 4096); }),
      value("-N,--repetitions,--run_cycles", "N",
            "Repetitions, each on fresh workers (default 7); with --against, the most rounds",
            [&o](Text given) {
              if (given == "0")
                throw UsageError(
                    "bench does not run for ever; for a soak test, use `lockstep check --time`");
              o.repetitions = parse_whole(given, 1, 1000);
            }),
      toggle("--no-pin", "Do not keep each rank on a core of its own", o.unpinned),
      seed_flag(o.sweep.seed),
      text("--known", "FILE",
           "Time a target in spite of these findings, unless its results are wrong", o.known),
      allow_skips_flag(o.allow_skips),
      toggle("--strict", "Fail on warnings too", o.outputs.strict),
      json_flag(o.outputs.json)};
  return {"bench", "Time targets side by side, and check every size",
          what + gate_flags(o.gate) + sweep_flags(o) + nccl_tests_flags(o) + how +
              lossy_flags(o.launch) + limit_flags(o.launch.limits) + launch_flags(o.launch) +
              metrics_flags(o.outputs),
          "  lockstep bench mpi:./libmine.so:my_allreduce mpi --ranks 4 -b 8 -e 128M -f 2\n"
          "  lockstep bench mpi:./new.so:f --against mpi:./old.so:f --markdown comment.md\n"
          "  lockstep bench nccl --collective all_to_all -b 8 -e 1G -f 2 -g 8 -G 10\n"
          "  lockstep bench ring@mpi --ranks 4 --suite train\n"
          "  lockstep bench mpi --json new.json --push http://localhost:9091 --label branch=main",
          [state] { return run_bench(*state); }};
}

}  // namespace lockstep
