// The worker for one rank of a Python target. The target itself runs in a process of the user's
// Python, so nothing of ours has to agree with that Python's C++ libraries.

#include "harness/worker/python/python_rank.hpp"

namespace lockstep {
namespace {

void work(const Assignment& assignment) {
  serve_ranks(assignment, [&](RankServer& server, int rank, Activity& activity) {
    if (assignment.role == Assignment::Role::describe)
      return server.send(PythonRank(assignment, server, rank, activity).description());
    std::optional<PythonRank> python;
    std::unique_ptr<Communicator> world;
    server.serve(RankResources{[&]() -> Communicator& {
      if (!world) world = python.emplace(assignment, server, rank, activity).world();
      return *world;
    }});
  });
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
