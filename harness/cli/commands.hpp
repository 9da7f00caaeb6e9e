#pragma once

#include "harness/process/launch_plan.hpp"
#include "harness/report/results.hpp"

// Each command takes its parsed flags and returns the exit code.
namespace lockstep {

/// Where results go. An empty path is not written.
struct Outputs {
  std::string json{};
  std::string junit{};
  bool strict = false;

  bool takes_stdout() const { return json == "-" || junit == "-"; }
  /// Fails before any work is done, if a file could not be written afterwards.
  void require_writable() const;
  void write(const std::vector<TargetResult>& results, std::uint64_t seed,
             const LaunchOptions& launch) const;
};

struct CheckOptions {
  std::vector<std::string> targets{};
  Scope scope{};
  LaunchOptions launch{};
  Outputs outputs{};
  std::string case_folder = "lockstep-out";
  std::string known{};
  std::string write_known{};
};

struct ReplayOptions {
  std::string path{};
  std::string target{};  ///< In place of the saved one.
  LaunchOptions launch{};
  Outputs outputs{};
};

struct SelftestOptions {
  std::vector<std::string> names{};
  std::uint64_t seed = 1;
  std::string mpi{};
  std::string json{};
};

struct TrainOptions {
  std::string job{};
  std::optional<ModelKind> model{};  ///< Of the built-in job.
  std::optional<int> ranks{};
  std::string target = "ring";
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
  LaunchOptions launch{.timeout = 30};
  std::string json{};
};

int run_check(const CheckOptions& options);
int run_replay(const ReplayOptions& options);
int run_selftest(const SelftestOptions& options);
int run_train(const TrainOptions& options);
int run_list(const std::string& mpi, const std::string& json);

/// Parses the arguments and runs the command. Throws what the command throws.
int run_command_line(int argc, char** argv);

}  // namespace lockstep
