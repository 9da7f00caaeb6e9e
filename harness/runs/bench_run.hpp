#pragma once

#include "harness/bench/training_bench.hpp"
#include "harness/runs/gate_run.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {

/// The range of message sizes, as nccl-tests takes it with -b, -e, -i and -f.
struct SizeRange {
  std::optional<std::uint64_t> min_bytes{};
  std::optional<std::uint64_t> max_bytes{};
  std::optional<std::uint64_t> step{};
  std::optional<std::uint64_t> factor{};
};

/// The command line of `lockstep bench`.
struct BenchOptions {
  std::vector<std::string> targets{};
  std::vector<int> worlds{};
  /// As in nccl-tests, the world is their product, unless `worlds` is given.
  std::optional<int> gpus_per_thread{};
  std::optional<int> threads{};
  std::optional<int> ranks_per_node{};
  bool collectives = true;
  bool training = false;
  SizeRange range{};
  SweepPlan sweep{};
  TrainingPlan trainer{};
  std::optional<std::size_t> repetitions{};
  GateOptions gate{};
  bool unpinned = false;
  /// The user gave -c 0, which turns checking off in nccl-tests but has no effect here.
  bool asked_not_to_check = false;
  std::string known{};
  NamedByUser named{};
  bool allow_skips = false;
  LaunchOptions launch{.timeout = 10, .timed = true};
  Outputs outputs{};
};

/// Times the targets side by side, and reports the speeds of those that were right. Returns the
/// exit code.
int run_bench(BenchOptions options);

}  // namespace lockstep
