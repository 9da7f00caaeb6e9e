#pragma once

#include <functional>

#include "harness/script/record_reader.hpp"
#include "harness/supervisor/keeper.hpp"
#include "properties/scripts/script_judge.hpp"

namespace lockstep::script {

struct Job {
  std::string script{};
  std::vector<std::string> arguments{};
  int ranks = 2;
  std::optional<std::size_t> steps{};  ///< If it is empty, the ranks choose.
  std::uint64_t seed = 1;
};

/// The processes that run a user's script: first as its ranks, and then as one process. Destroying
/// it ends them, and all that they have started.
class ScriptLaunch {
 public:
  /// Is given the first process's record, whenever the processes have been looked at.
  using Progress = std::function<void(const Record&)>;

  ScriptLaunch(const Job& job, const LaunchOptions& options, Progress progress);
  ~ScriptLaunch();

  /// Throws EnvironmentError if the interpreter cannot run PyTorch.
  RanksRun run_ranks();
  /// Ends the run early if its first steps are unlike the ranks'.
  Record run_one_process(const Order& order, const Ranks& ranks);

 private:
  using Readers = std::vector<RecordReader>;

  RanksRun watch(Readers& readers, const std::function<bool(const Ranks&)>& has_seen_enough);
  /// Waits a moment, and returns whether any process has done something.
  bool look(Readers& readers, Ranks& records);
  /// Leaves a file with this extension for each process, and waits a while for `is_answered`.
  void ask(Readers& readers, Ranks& records, const char* extension, double seconds,
           const std::function<bool(std::size_t)>& is_answered);
  double patience(const Ranks& records) const;
  void put_checkpoints_back() const;

  int ranks_;
  LaunchOptions options_;
  Progress progress_;
  Keeper keeper_;
  std::vector<std::string> running_;  ///< The paths of the records of the present run.
  int orders_ = 0;
};

}  // namespace lockstep::script
