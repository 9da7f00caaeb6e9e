// The worker for targets that need no MPI: all ranks of a schedule on threads, or one rank of a
// plug-in.

#include <thread>

#include "collectives/executor.hpp"
#include "collectives/plugin.hpp"
#include "collectives/thread_transport.hpp"
#include "harness/worker/rank_server.hpp"
#include "properties/planted/saboteur.hpp"

namespace lockstep {
namespace {

void run_plugin(const Assignment& assignment) {
  static Activity activity;
  const char* number = std::getenv(Assignment::rank_variable);
  const int rank = number != nullptr ? std::atoi(number) : 0;
  RankServer& server = RankServer::start(assignment, rank, assignment.ranks, activity);
  server.guard([&] {
    const Plugin plugin(assignment.target.library, assignment.target.name);
    if (assignment.describe_only) return server.send(Description{plugin.capabilities()});
    server.serve(*plugin.connect(rank, assignment.ranks,
                                 [&](std::string mine) { return server.gather(std::move(mine)); }));
  });
}

void run_thread(const Assignment& assignment, ThreadFabric& fabric, int rank) {
  Activity activity;
  RankServer& server = RankServer::start(assignment, rank, assignment.ranks, activity);
  server.guard([&] {
    const Target& target = assignment.target;
    const bool sabotaged = target.kind == Target::Kind::sabotage;
    Executor executor(find_algorithm(sabotaged ? "ring" : target.name),
                      fabric.connect(rank, activity));
    const auto saboteur =
        sabotaged ? std::make_unique<Saboteur>(executor, find_sabotage(target.name)) : nullptr;
    Communicator& communicator = saboteur ? static_cast<Communicator&>(*saboteur) : executor;
    if (assignment.describe_only) return server.send(Description{communicator.capabilities()});
    server.serve(communicator);
  });
}

void work(const Assignment& assignment) {
  if (assignment.target.kind == Target::Kind::plugin) return run_plugin(assignment);
  ThreadFabric fabric(assignment.ranks);
  std::vector<std::jthread> ranks;
  ranks.reserve(static_cast<std::size_t>(assignment.ranks));
  for (int rank = 0; rank < assignment.ranks; ++rank) {
    ranks.emplace_back([&, rank] { run_thread(assignment, fabric, rank); });
  }
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
