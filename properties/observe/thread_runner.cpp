#include "properties/observe/thread_runner.hpp"

#include <deque>
#include <future>

#include "collectives/backends/threads/thread_transport.hpp"
#include "collectives/schedules/executor.hpp"
#include "collectives/support/stopwatch.hpp"

namespace lockstep {

struct ThreadRunner::Team {
  struct Rank {
    Rank(const Algorithm& algorithm, const Wrapper& wrapper, ThreadFabric& fabric, int rank)
        : sound(algorithm, fabric.connect(rank, activity)),
          wrapped(wrapper ? wrapper(sound) : nullptr) {
      observer.set_side_channel([this](const std::string& mine) {
        std::string all(mine.size() * static_cast<std::size_t>(sound.world()), '\0');
        sound.run({.collective = Collective::all_gather,
                   .type = {DType::u8},
                   .count = mine.size(),
                   .input = std::as_bytes(std::span(mine)),
                   .output = std::as_writable_bytes(std::span(all))});
        return all;
      });
    }
    Communicator& target() { return wrapped ? *wrapped : sound; }

    Activity activity;
    Executor sound;
    std::unique_ptr<Communicator> wrapped;
    Observer observer;
  };

  Team(const Algorithm& algorithm, const Wrapper& wrapper, int world) : fabric(world) {
    for (int rank = 0; rank < world; ++rank) ranks.emplace_back(algorithm, wrapper, fabric, rank);
  }

  ThreadFabric fabric;
  std::deque<Rank> ranks;
};

ThreadRunner::ThreadRunner(Algorithm algorithm, Wrapper wrapper)
    : algorithm_(std::move(algorithm)),
      wrapper_(std::move(wrapper)),
      capabilities_(Team(algorithm_, wrapper_, 1).ranks[0].target().capabilities()) {}

ThreadRunner::~ThreadRunner() = default;

void ThreadRunner::discard() { team_.reset(); }

Outcome ThreadRunner::on_every_rank(
    int ranks, const std::function<Observation(Observer&, Communicator&)>& work) {
  if (!team_ || std::ssize(team_->ranks) != ranks)
    team_ = std::make_unique<Team>(algorithm_, wrapper_, ranks);
  const Stopwatch watch;
  std::vector<std::future<Observation>> results;
  for (Team::Rank& rank : team_->ranks) {
    results.push_back(
        std::async(std::launch::async, work, std::ref(rank.observer), std::ref(rank.target())));
  }
  Outcome outcome;
  for (auto& result : results) outcome.ranks.emplace_back(result.get());
  outcome.seconds = watch.seconds();
  return outcome;
}

Outcome ThreadRunner::run(const Case& tried, const RunOptions& options) {
  return on_every_rank(tried.ranks, [&](Observer& observer, Communicator& target) {
    return observer.observe(tried, target, options.capture);
  });
}

Outcome ThreadRunner::train(int ranks, const TrainingRun& run, const StepListener& listener,
                            const RunOptions& /*options*/) {
  std::mutex mutex;
  StepCollector collector(ranks, listener);
  return on_every_rank(ranks, [&](Observer& observer, Communicator& target) {
    return observer.train(run, target, *make_host_device(), [&](StepReport report) {
      const std::scoped_lock lock(mutex);
      collector.add(target.rank(), std::move(report));
    });
  });
}

}  // namespace lockstep
