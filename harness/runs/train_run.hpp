#pragma once

#include "harness/runs/outputs.hpp"
#include "harness/targets/launch_options.hpp"
#include "properties/judges/training_judge.hpp"

namespace lockstep {

/// The command line of `lockstep train`.
struct TrainOptions {
  std::string job{};
  std::optional<ModelKind> model{};  ///< The model of the built-in job.
  std::optional<int> ranks{};
  std::string target{};
  std::string device{};  ///< Empty for whichever device the target works on.
  std::optional<int> ranks_per_node{};
  Settings settings{};
  std::optional<std::size_t> micro_batch{};
  std::optional<DType> precision{};
  bool scale_lr = false;
  std::vector<std::pair<std::size_t, std::size_t>> run_out{};
  std::vector<std::pair<std::size_t, double>> delays{};
  std::uint64_t seed = 1;
  std::string save{};
  std::string checkpoint{};
  std::size_t checkpoint_every = 10;
  bool resume = false;
  bool allow_skips = false;
  LaunchOptions launch{.timeout = 30};
  Outputs outputs{};
};

/// Trains replicas over the target, and compares every step with that of one process. Returns the
/// exit code.
int run_train(TrainOptions options);

}  // namespace lockstep
