#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/script_run.hpp"
#include "harness/runs/train_run.hpp"
#include "harness/targets/backend.hpp"
#include "trainers/files/job_file.hpp"

namespace lockstep {
namespace {

/// Returns the target that trains on a device if the user names none. Throws UsageError if no
/// backend has such a device.
std::string default_target_on(Text device) {
  std::vector<std::string> devices;
  for (const Backend backend : all_backends()) {
    const BackendTraits& traits = traits_of(backend);
    if (traits.default_training_target.empty()) continue;
    if (traits.device == device) return traits.default_training_target;
    devices.push_back(traits.device);
  }
  throw UsageError(unknown_word("device", device, devices));
}

/// Splits a value such as "2:5" into the rank and the text after the colon.
std::pair<std::size_t, std::string> rank_and_value(Text given, const char* example) {
  const std::vector<std::string> parts = split(given, ':');
  if (parts.size() != 2)
    throw UsageError(
        fmt::format("expected a rank and a value, such as {}, not '{}'", example, given));
  return {parse_whole(parts[0], 0, max_world - 1), parts[1]};
}

bool is_script(Text path) { return path.ends_with(".py"); }

/// The command line of `train`, which takes either a job or a script.
struct TrainLine {
  TrainOptions options{};
  std::vector<std::string> script_arguments{};
  std::optional<std::size_t> steps{};
  std::string gradient_scale = "1";
  std::vector<std::string> given{};  ///< The names of the flags that were given.
};

const std::vector<std::string> script_only_flags{"--steps", "--gradient-scale", "--junit"};
const std::vector<std::string> script_and_job_flags{
    "JOB",   "--ranks",   "--seed",  "--allow-skips",    "--json", "--timeout",  "--python",
    "--env", "--verbose", "--label", "--launch-timeout", "--push", "--textfile", "--push-timeout"};

Flags noting_names(Flags flags, std::vector<std::string>& given) {
  for (Flag& flag : flags) {
    flag.take = [&given, name = flag.name,
                 take = flag.take](const std::vector<std::string>& values) {
      given.push_back(name);
      take(values);
    };
  }
  return flags;
}

double parse_gradient_scale(Text given, int ranks) {
  if (given == "W") return ranks;
  if (given == "1/W") return 1.0 / ranks;
  double scale = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), scale);
  if (error == std::errc() && end == given.data() + given.size() && scale > 0 &&
      std::isfinite(scale))
    return scale;
  throw UsageError(
      fmt::format("--gradient-scale: expected W, 1/W or a positive number, not '{}'", given));
}

int train_script(const TrainLine& line) {
  for (Text flag : line.given) {
    if (contains(script_only_flags, flag) || contains(script_and_job_flags, flag)) continue;
    throw UsageError(fmt::format("{} is for a job; the script's own arguments go after --", flag));
  }
  const TrainOptions& o = line.options;
  constexpr int max_ranks = 64;
  const int ranks = o.ranks.value_or(2);
  if (ranks < 2 || ranks > max_ranks)
    throw UsageError(fmt::format("--ranks: a script is judged on 2 to {} ranks", max_ranks));
  return run_script({{o.job, line.script_arguments, ranks, line.steps, o.seed},
                     parse_gradient_scale(line.gradient_scale, ranks),
                     o.allow_skips,
                     o.launch,
                     o.outputs});
}

int train_job(TrainLine& line) {
  for (Text flag : line.given) {
    if (contains(script_only_flags, flag))
      throw UsageError(flag + " is for a script, as in lockstep train SCRIPT.py");
  }
  TrainOptions& o = line.options;
  if (o.target.empty()) o.target = default_target_on(o.device.empty() ? "cpu" : o.device);
  return run_train(o);
}

}  // namespace

Command train_command() {
  const auto state = std::make_shared<TrainLine>();
  TrainLine& line = *state;
  TrainOptions& o = line.options;
  const Flags flags{
      word("JOB", "A job.json, or your PyTorch SCRIPT.py (default: a built-in job)", o.job),
      value("--ranks", "N", "Replicas (default 4, or 2 for a script)",
            [&o](Text given) { o.ranks = static_cast<int>(parse_whole(given, 1, max_world)); }),
      value("--steps", "K", "Stop a script after K steps (default: as many as are cheap)",
            [&line](Text given) { line.steps = parse_whole(given, 1, 10'000); }),
      text("--gradient-scale", "X",
           "A script's gradient is meant to be W, 1/W or X times one process's",
           line.gradient_scale),
      text("--junit", "FILE", "Write a script's results as JUnit XML", o.outputs.junit),
      text("--allreduce", "TARGET", "The collectives to train over (default ring, or nccl)",
           o.target),
      value("--device", "NAME", "cpu, cuda or sim (simulated GPUs); by default, the target's",
            [&o](Text given) {
              default_target_on(given);  // Rejects an unknown device.
              o.device = given;
            }),
      ranks_per_node_flag(o.ranks_per_node),
      value("--strategy", "NAME", "ddp, zero1, zero2 or fsdp (default ddp)",
            [&o](Text given) { o.settings.strategy = parse<Strategy>(given); }),
      value("--accumulate", "K", "Micro-batches in a step (default 1)",
            [&o](Text given) { o.settings.accumulate = parse_whole(given, 1, 65'536); }),
      value("--micro-batch", "ROWS", "Accumulate over micro-batches of at most this size",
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
              if (!is_training_type(*o.precision))
                throw UsageError("must be f64, f32, bf16 or f16");
            }),
      toggle("--scale-lr", "Multiply the learning rate by the number of ranks", o.scale_lr),
      value("--run-out", "RANK:STEP", "That rank has no data from that step on",
            [&o](Text given) {
              const auto [rank, step] = rank_and_value(given, "2:5");
              o.run_out.emplace_back(rank, parse_whole(step, 0, max_job_steps));
            }),
      value("--delay", "RANK:TIME", "Slow that rank down in every step",
            [&o](Text given) {
              const auto [rank, time] = rank_and_value(given, "2:5ms");
              o.delays.emplace_back(rank, parse_seconds(time));
            }),
      value("--model", "NAME", "The built-in job's model: mlp, token_mlp or routed_mlp",
            [&o](Text given) { o.model = parse<ModelKind>(given); }),
      seed_flag(o.seed),
      text("--save", "FILE", "Write the final weights as safetensors", o.save),
      text("--checkpoint", "FILE", "Keep a checkpoint in this safetensors file", o.checkpoint),
      value("--checkpoint-every", "N", "Steps between checkpoints (default 10)",
            [&o](Text given) { o.checkpoint_every = parse_whole(given, 1, max_job_steps); }),
      toggle("--resume", "Continue from the checkpoint, if there is one", o.resume),
      allow_skips_flag(o.allow_skips),
      json_flag(o.outputs.json)};
  return {
      "train",
      "Hold your PyTorch script, or our replicas over a target, to one process",
      noting_names(
          flags + lossy_flags(o.launch) + launch_flags(o.launch) + metrics_flags(o.outputs),
          line.given),
      "  lockstep train my_script.py --ranks 2 --python env/bin/python -- --batch-size 8\n"
      "  lockstep train\n"
      "  lockstep train job.json --ranks 4 --strategy fsdp --allreduce ring@mpi\n"
      "  lockstep train job.json --shards 10,14,20,20 --weighting plain\n"
      "  lockstep train job.json --checkpoint run.safetensors --resume",
      [state] { return is_script(state->options.job) ? train_script(*state) : train_job(*state); },
      [state](std::vector<std::string>& arguments) {
        const auto dashes = std::ranges::find(arguments, "--");
        if (dashes == arguments.end() || std::none_of(arguments.begin(), dashes, is_script)) return;
        state->script_arguments.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
      }};
}

}  // namespace lockstep
