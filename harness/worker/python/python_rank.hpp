#pragma once

#include "harness/worker/python/python_process.hpp"
#include "harness/worker/python/staged_buffer.hpp"
#include "harness/worker/rank_server.hpp"

namespace lockstep {

/// One rank of a Python target. It copies each call's buffers to the rank's process and back, and
/// turns whatever goes wrong there into a stop of the case.
class PythonRank {
 public:
  /// Starts the process group, and imports the user's file. For the role `describe`, a failure of
  /// that is thrown as a UsageError.
  PythonRank(const Assignment& assignment, RankServer& server, int rank, Activity& activity);

  const Description& description() const { return description_; }
  /// Returns the communicator of all ranks. It must not outlive this object.
  std::unique_ptr<Communicator> world();

 private:
  class ProcessGroup;

  /// The world ranks of each process group that is in use at one time. It is empty for the world.
  using Partition = std::vector<std::vector<int>>;

  /// With a `loop`, the call is repeated and timed in Python.
  Completion call(const Operation& operation, int rank, const Partition& groups, const Loop* loop);
  nlohmann::json stage(const Operation& operation, int rank);
  void fetch(const Operation& operation, Completion& completion);
  Stop stop_for(const nlohmann::json& reply);
  Stop stop_for_signal(const nlohmann::json& reply);

  RankServer& server_;
  Activity& activity_;
  int rank_;
  int world_;
  StagedBuffer input_;
  StagedBuffer output_;
  PythonProcess process_;
  Description description_;
  std::set<Partition> used_partitions_;
  /// The addresses at which Python has mapped the input and the output.
  std::array<std::uintptr_t, 2> mapped_at_{};
};

}  // namespace lockstep
