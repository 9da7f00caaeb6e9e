#pragma once

#include "harness/bench/collective_bench.hpp"
#include "harness/bench/training_bench.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {

/// As nccl-tests takes them.
struct SizeRange {
  std::optional<std::uint64_t> least{};
  std::optional<std::uint64_t> most{};
  std::optional<std::uint64_t> step{};
  std::optional<std::uint64_t> factor{};
};

/// The command line of `lockstep bench`.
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

/// Times the targets side by side, and reports the speeds of those that were right. Returns the
/// exit code.
int run_bench(BenchOptions options);

}  // namespace lockstep
