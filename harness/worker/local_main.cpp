// The worker for all that needs no MPI: every rank of a schedule on threads, one rank of a plug-in,
// or the prover.

#include <future>
#include <thread>

#include "collectives/executor.hpp"
#include "collectives/plugin.hpp"
#include "collectives/thread_transport.hpp"
#include "harness/worker/load_schedule.hpp"
#include "harness/worker/rank_server.hpp"
#include "properties/planted/saboteur.hpp"

namespace lockstep {
namespace {

using Kind = Target::Kind;

Description description_of(const Target& target) {
  if (target.kind == Kind::sabotage) return {Saboteur::capabilities_of(find_sabotage(target.name))};
  const auto source = load_schedule(target);
  if (!source) return {Plugin(target.library, target.name).capabilities()};
  return {schedule_capabilities(source->algorithm(), false), "", source->extent()};
}

void run_alone(const Assignment& assignment) {
  static Activity activity;
  const char* number = std::getenv(Assignment::rank_variable);
  const int rank = number != nullptr ? std::atoi(number) : 0;
  RankServer& server = RankServer::start(assignment, rank, assignment.ranks, activity);
  const Target& target = assignment.target;
  server.guard([&] {
    if (assignment.role == Assignment::Role::describe) return server.send(description_of(target));
    if (assignment.role == Assignment::Role::prove) return server.serve(*load_schedule(target));
    server.serve(
        *Plugin(target.library, target.name).connect(rank, assignment.ranks, [&](std::string mine) {
          return server.gather(std::move(mine));
        }));
  });
}

void run_thread(const Assignment& assignment, const std::shared_future<Algorithm>& algorithm,
                ThreadFabric& fabric, int rank) {
  Activity activity;
  RankServer& server = RankServer::start(assignment, rank, assignment.ranks, activity);
  server.guard([&] {
    Executor executor(algorithm.get(), fabric.connect(rank, activity));
    if (assignment.target.kind != Kind::sabotage) return server.serve(executor);
    Saboteur saboteur(executor, find_sabotage(assignment.target.name));
    server.serve(saboteur);
  });
}

void work(const Assignment& assignment) {
  const Target& target = assignment.target;
  if (target.kind == Kind::plugin || assignment.role != Assignment::Role::run)
    return run_alone(assignment);
  // Loaded once, by the first rank that asks, so that an error has a socket to go by.
  const std::shared_future<Algorithm> algorithm = std::async(std::launch::deferred, [&] {
    return target.kind == Kind::sabotage ? find_algorithm("ring")
                                         : load_schedule(target)->algorithm();
  });
  ThreadFabric fabric(assignment.ranks);
  std::vector<std::jthread> ranks;
  ranks.reserve(static_cast<std::size_t>(assignment.ranks));
  for (int rank = 0; rank < assignment.ranks; ++rank) {
    ranks.emplace_back([&, algorithm, rank] { run_thread(assignment, algorithm, fabric, rank); });
  }
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
