// Every command, with its flags and its help.

#include <fmt/core.h>

#include "collectives/algorithm.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/flags.hpp"
#include "harness/cli/values.hpp"
#include "harness/installation.hpp"
#include "trainers/job_file.hpp"

namespace lockstep {
namespace {

using Flags = std::vector<Flag>;
using Text = const std::string&;
using Values = const std::vector<std::string>&;

Flags operator+(Flags flags, const Flags& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

Flag word(const char* name, const char* help, std::string& into) {
  return {Flag::Kind::word, name, "", help, [&into](Values values) {
            if (values.size() > 1)
              throw UsageError(fmt::format("expected one, but '{}' follows it", values[1]));
            into = values[0];
          }};
}

Flag words(const char* name, const char* help, std::vector<std::string>& into) {
  return {Flag::Kind::words, name, "", help, [&into](Values values) { into = values; }};
}

Flag json_flag(std::string& path) {
  return text("--json", "FILE", "Write the results as JSON; - for standard output", path);
}

Flag mpi_flag(std::string& flavour) {
  return value("--mpi", "NAME", "openmpi or mpich, where both were built",
               [&flavour](Text given) { flavour = parse_mpi(given); });
}

Flag seed_flag(std::uint64_t& seed) {
  return value("--seed", "N", "A number, or random (default 1)",
               [&seed](Text given) { seed = parse_seed(given); });
}

Flags launch_flags(LaunchOptions& launch) {
  return {value("--timeout", "TIME",
                fmt::format("A hang is this long with no call or step ending (default {}s)",
                            launch.timeout),
                [&launch](Text given) { launch.timeout = parse_seconds(given); }),
          mpi_flag(launch.mpi),
          {Flag::Kind::pair, "--mca", "KEY VALUE", "Set an Open MPI parameter",
           [&launch](Values values) {
             for (std::size_t i = 0; i + 1 < values.size(); i += 2)
               launch.mca.emplace_back(values[i], values[i + 1]);
           }},
          value("--launcher", "COMMAND", "Start MPI ranks with this, such as 'srun -n {ranks}'",
                [&launch](Text given) {
                  if (given.find("{ranks}") == std::string::npos)
                    throw UsageError("needs {ranks} in it, as in 'srun -n {ranks}'");
                  launch.launcher = given;
                }),
          toggle("--verbose", "Show what the target prints", launch.verbose)};
}

Flags output_flags(Outputs& outputs) {
  return {toggle("--strict", "Fail on warnings too", outputs.strict), json_flag(outputs.json),
          text("--junit", "FILE", "Write the results as JUnit XML", outputs.junit)};
}

Command check_command() {
  struct State {
    CheckOptions options;
    bool collectives_given = false;
    bool ops_given = false;
    bool no_training = false;
  };
  const auto state = std::make_shared<State>();
  CheckOptions& o = state->options;
  Scope& scope = o.scope;
  const Flags flags{
      words("TARGET", "What to check (default: the built-in algorithms); see `lockstep list`",
            o.targets),
      list("--ranks", "LIST", "World sizes, such as 2,3,5..8 (default 1..8)",
           [&scope](Text given) { scope.worlds = parse_worlds(given); }),
      list("--dtype", "LIST", "Types, such as f32,u64 (default all)",
           [&scope](Text given) { scope.dtypes = parse_list<DType>(given); }),
      list("--op", "LIST", "Operators, such as sum,max (default all)",
           [state = state.get()](Text given) {
             state->options.scope.ops = parse_list<Op>(given);
             state->ops_given = given != "all";
           }),
      list("--collective", "LIST", "Only these collectives, and no training",
           [state = state.get()](Text given) {
             state->options.scope.collectives = parse_list<Collective>(given);
             state->collectives_given = true;
           }),
      toggle("--no-training", "Leave out the trainers", state->no_training),
      value("--cases", "N", "Run just so many cases for each target",
            [&scope](Text given) { scope.cases = parse_whole(given, 1, 1'000'000'000); }),
      value("--time", "TIME", "Go on for so long in all, such as 60s or 2h",
            [&scope](Text given) { scope.seconds = parse_seconds(given); }),
      toggle("--large", "Add buffers above 2 GiB and 2^31 elements", scope.large),
      toggle("--wide-count", "The MPI function's count is a size_t", o.launch.wide_count),
      value("--expect-traffic", "NAME",
            "No rank may send more than in this algorithm, such as ring",
            [&scope](Text given) { scope.traffic_limit = find_algorithm(given).name; }),
      seed_flag(scope.seed),
      text("--known", "FILE", "Accept the findings that this file lists", o.known),
      text("--write-known", "FILE", "Write this check's findings as such a file", o.write_known),
      text("--out", "FOLDER", "Where failing cases are saved (default lockstep-out)",
           o.case_folder)};
  return {"check", "Check targets against every property",
          flags + launch_flags(o.launch) + output_flags(o.outputs),
          "  lockstep check\n"
          "  lockstep check mpi:./libmine.so:my_allreduce --expect-traffic ring\n"
          "  lockstep check mpi --dtype u64 --op max\n"
          "  lockstep check mpi --mca coll_tuned_allreduce_algorithm 4 --ranks 2..6\n"
          "  lockstep check ring@mpi --time 10m --seed random --junit results.xml",
          [state] {
            Scope& asked = state->options.scope;
            if (asked.cases && asked.seconds) throw UsageError("give --cases or --time, not both");
            asked.training = !state->no_training && !state->collectives_given;
            // Or a pass of all-gather alone could stand for an operator that never ran.
            if (state->ops_given && !state->collectives_given)
              std::erase_if(asked.collectives, std::not_fn(reduces));
            return run_check(state->options);
          }};
}

Command replay_command() {
  const auto o = std::make_shared<ReplayOptions>();
  const Flags flags{word("CASE", "A case that check saved", o->path),
                    text("--target", "TARGET", "Run the case on another target", o->target)};
  return {"replay", "Run a saved case again",
          flags + launch_flags(o->launch) + output_flags(o->outputs),
          "  lockstep replay lockstep-out/mpi-result.json\n"
          "  lockstep replay lockstep-out/my_allreduce-result.json --target "
          "mpi:./libfixed.so:my_allreduce",
          [o] {
            if (o->path.empty())
              throw UsageError("replay needs a case file: lockstep replay CASE.json");
            return run_replay(*o);
          }};
}

/// "2:5" as the rank, and the text after the colon.
std::pair<std::size_t, std::string> rank_and_value(Text given, const char* example) {
  const std::vector<std::string> parts = split(given, ':');
  if (parts.size() != 2)
    throw UsageError(
        fmt::format("expected a rank and a value, such as {}, not '{}'", example, given));
  return {parse_whole(parts[0], 0, max_world - 1), parts[1]};
}

Command train_command() {
  const auto state = std::make_shared<TrainOptions>();
  TrainOptions& o = *state;
  const Flags flags{
      word("JOB", "A job.json (default: a built-in synthetic job)", o.job),
      value("--ranks", "N", "Replicas (default 4)",
            [&o](Text given) { o.ranks = static_cast<int>(parse_whole(given, 1, max_world)); }),
      text("--allreduce", "TARGET", "The collectives to train over (default ring)", o.target),
      value("--strategy", "NAME", "ddp, zero1, zero2 or fsdp (default ddp)",
            [&o](Text given) { o.settings.strategy = parse<Strategy>(given); }),
      value("--accumulate", "K", "Micro-batches in a step (default 1)",
            [&o](Text given) { o.settings.accumulate = parse_whole(given, 1, 65'536); }),
      value("--micro-batch", "ROWS", "Accumulate as often as this size needs",
            [&o](Text given) { o.micro_batch = parse_whole(given, 1, INT32_MAX); }),
      value("--bucket-bytes", "SIZE", "Close a bucket at this size (default 25M)",
            [&o](Text given) { o.settings.bucket_bytes = parse_bytes(given); }),
      list("--shards", "LIST", "Each rank's rows of a batch, such as 10,14,20,20",
           [&o](Text given) {
             for (Text size : parse_items(given))
               o.settings.shards.push_back(parse_whole(size, 0, INT32_MAX));
           }),
      value("--weighting", "NAME", "size (right) or plain (the mean of the ranks' means)",
            [&o](Text given) { o.settings.weighting = parse<Weighting>(given); }),
      value("--dtype", "TYPE", "f64 or f32; or bf16 or f16 gradients with f32 weights",
            [&o](Text given) {
              o.precision = parse<DType>(given);
              if (!is_float(*o.precision)) throw UsageError("must be f64, f32, bf16 or f16");
            }),
      toggle("--scale-lr", "Multiply the learning rate by the number of ranks", o.scale_lr),
      value("--run-out", "RANK:STEP", "That rank has no data from that step on",
            [&o](Text given) {
              const auto [rank, step] = rank_and_value(given, "2:5");
              o.run_out.emplace_back(rank, parse_whole(step, 0, most_steps));
            }),
      value("--delay", "RANK:TIME", "Slow that rank down in every step",
            [&o](Text given) {
              const auto [rank, time] = rank_and_value(given, "2:5ms");
              o.delays.emplace_back(rank, parse_seconds(time));
            }),
      value("--model", "NAME", "The built-in job's: mlp, token_mlp or routed_mlp",
            [&o](Text given) { o.model = parse<ModelKind>(given); }),
      seed_flag(o.seed),
      text("--save", "FILE", "Write the final weights as safetensors", o.save),
      text("--checkpoint", "FILE", "Keep a checkpoint in this safetensors file", o.checkpoint),
      value("--checkpoint-every", "N", "Steps between checkpoints (default 10)",
            [&o](Text given) { o.checkpoint_every = parse_whole(given, 1, most_steps); }),
      toggle("--resume", "Go on from the checkpoint, if there is one", o.resume),
      json_flag(o.json)};
  return {"train", "Train replicas over a target, and hold them to one process",
          flags + launch_flags(o.launch),
          "  lockstep train\n"
          "  lockstep train job.json --ranks 4 --strategy fsdp --allreduce ring@mpi\n"
          "  lockstep train job.json --shards 10,14,20,20 --weighting plain\n"
          "  lockstep train job.json --checkpoint run.safetensors --resume",
          [state] {
            if (state->resume && state->checkpoint.empty())
              throw UsageError("--resume needs --checkpoint FILE");
            if (state->micro_batch && state->settings.accumulate > 1)
              throw UsageError("give --accumulate or --micro-batch, not both");
            return run_train(*state);
          }};
}

Command selftest_command() {
  const auto o = std::make_shared<SelftestOptions>();
  return {"selftest",
          "Show that the checks catch planted faults, and blame no sound target",
          {words("FAULT", "Only these planted faults", o->names), seed_flag(o->seed),
           mpi_flag(o->mpi), json_flag(o->json)},
          "  lockstep selftest\n  lockstep selftest lost-tail wildcard-race\n  lockstep check "
          "planted:lost-tail",
          [o] { return run_selftest(*o); }};
}

Command list_command() {
  struct Options {
    std::string mpi;
    std::string json;
  };
  const auto o = std::make_shared<Options>();
  return {"list",
          "List the targets, and say which can run here",
          {mpi_flag(o->mpi), json_flag(o->json)},
          "  lockstep list",
          [o] { return run_list(o->mpi, o->json); }};
}

}  // namespace

int run_command_line(int argc, char** argv) {
  return dispatch(
      {check_command(), replay_command(), train_command(), selftest_command(), list_command()},
      "Lockstep checks that collectives are right, and finds the smallest case where they are not.",
      "Examples:\n"
      "  lockstep check                                  the built-in algorithms and trainers\n"
      "  lockstep check mpi                              the installed MPI library\n"
      "  lockstep check mpi:./libmine.so:my_allreduce    your own function\n"
      "  lockstep train --ranks 4 --strategy fsdp\n\n"
      "Exit codes: 0 all holds, 1 a violation, 2 bad usage or input, 3 could not run.",
      {argv + 1, argv + argc});
}

}  // namespace lockstep
