#include "collectives/backends/threads/thread_team.hpp"

#include <future>

#include "collectives/backends/threads/thread_transport.hpp"
#include "collectives/schedules/executor.hpp"

namespace lockstep {

void run_on_threads(const Algorithm& algorithm, int world,
                    const std::function<void(Communicator&)>& body) {
  ThreadFabric fabric(world);
  std::vector<std::future<void>> ranks;
  ranks.reserve(static_cast<std::size_t>(world));
  for (int rank = 0; rank < world; ++rank) {
    ranks.push_back(std::async(std::launch::async, [&, rank] {
      Activity activity;
      Executor executor(algorithm, fabric.connect(rank, activity));
      body(executor);
    }));
  }
  for (auto& rank : ranks) rank.get();
}

}  // namespace lockstep
