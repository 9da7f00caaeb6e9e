// The worker for targets on GPUs. It runs one rank, or all the ranks of a kernel if they must share
// a GPU.

#include "harness/worker/gpu/gpu_rank.hpp"

namespace lockstep {
namespace {

void work(const Assignment& assignment) {
  gpu::SharedLaunch shared_launch(assignment.ranks);
  serve_ranks(assignment, [&](RankServer& server, int number, Activity& activity) {
    if (assignment.role == Assignment::Role::describe)
      return server.send(describe_gpu_target(assignment.target));
    const auto gather = [&](std::string mine) { return server.gather(std::move(mine)); };
    GpuRank rank(assignment, {number, assignment.ranks, activity, gather, assignment.timeout},
                 shared_launch);
    server.serve(rank.resources());
  });
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
