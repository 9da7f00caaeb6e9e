#include "collectives/backends/threads/thread_transport.hpp"

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include <fmt/core.h>

namespace lockstep {

struct ThreadFabric::Inbox {
  /// A send that waits for its receive. `taken` points to a flag that the sender owns.
  struct PostedSend {
    int from;
    ConstBytes data;
    std::atomic<bool>* taken;
  };

  void notify() {
    {
      const std::scoped_lock lock(mutex);
      ++notifications;
    }
    wakeup.notify_one();
  }

  /// Waits for a notification after the first `seen`. It also returns every few milliseconds, so
  /// that a watchdog can see that the rank is still polling.
  void wait_for_notification(std::uint64_t seen) {
    constexpr int yields = 32;  // A wake-up costs far more than a yield.
    for (int i = 0; i < yields && notifications == seen; ++i) std::this_thread::yield();
    std::unique_lock lock(mutex);
    wakeup.wait_for(lock, std::chrono::milliseconds(5), [&] { return notifications != seen; });
  }

  std::mutex mutex;
  std::condition_variable wakeup;
  /// Counts the sends that were posted to this rank, and those of its own that were received.
  std::atomic<std::uint64_t> notifications = 0;
  std::vector<PostedSend> posted;  ///< The oldest comes first.
};

class ThreadFabric::Link final : public Transport {
 public:
  Link(ThreadFabric& fabric, int rank, Activity& activity)
      : fabric_(fabric), rank_(rank), activity_(activity) {}

  int rank() const override { return rank_; }
  int world() const override { return fabric_.world_; }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives,
                Traffic& sent) override {
    const Activity::Inside inside(activity_, "an exchange");
    std::vector<std::atomic<bool>> taken(sends.size());
    for (std::size_t i = 0; i < sends.size(); ++i) {
      Inbox& theirs = inbox(sends[i].peer);
      {
        const std::scoped_lock lock(theirs.mutex);
        theirs.posted.push_back({rank_, sends[i].data, &taken[i]});
      }
      theirs.notify();
      sent[static_cast<std::size_t>(sends[i].peer)] += {sends[i].data.size(), 1};
    }

    std::vector<Receive> open(receives.begin(), receives.end());
    for (;;) {
      const std::uint64_t seen = inbox(rank_).notifications;
      while (take_one(open)) activity_.transfer();
      const auto waiting = std::find(taken.begin(), taken.end(), false);
      if (!open.empty()) {
        activity_.poll(Activity::Direction::receiving, open[0].peer, open[0].data.size());
      } else if (waiting != taken.end()) {
        const Send& send = sends[static_cast<std::size_t>(waiting - taken.begin())];
        activity_.poll(Activity::Direction::sending, send.peer, send.data.size());
      } else {
        break;
      }
      inbox(rank_).wait_for_notification(seen);
    }
    // The error is thrown only now, when no peer can still be reading this rank's memory.
    if (!mismatch_.empty()) throw std::runtime_error(std::exchange(mismatch_, ""));
  }

 private:
  Inbox& inbox(int rank) { return fabric_.inboxes_[static_cast<std::size_t>(rank)]; }

  /// Completes the first open receive whose peer has posted a send. Returns false if there is none.
  bool take_one(std::vector<Receive>& open) {
    Inbox& mine = inbox(rank_);
    std::unique_lock lock(mine.mutex);
    for (auto receive = open.begin(); receive != open.end(); ++receive) {
      const auto found = std::find_if(mine.posted.begin(), mine.posted.end(),
                                      [&](const auto& send) { return send.from == receive->peer; });
      if (found == mine.posted.end()) continue;
      const Inbox::PostedSend send = *found;
      mine.posted.erase(found);
      lock.unlock();
      if (send.data.size() == receive->data.size()) {
        std::memmove(receive->data.data(), send.data.data(), send.data.size());
      } else {
        mismatch_ = fmt::format("rank {} sent {} bytes where rank {} receives {}", send.from,
                                send.data.size(), rank_, receive->data.size());
      }
      *send.taken = true;
      inbox(send.from).notify();
      open.erase(receive);
      return true;
    }
    return false;
  }

  ThreadFabric& fabric_;
  int rank_;
  Activity& activity_;
  std::string mismatch_;
};

ThreadFabric::ThreadFabric(int world)
    : world_(world), inboxes_(std::make_unique<Inbox[]>(static_cast<std::size_t>(world))) {}

ThreadFabric::~ThreadFabric() = default;

std::unique_ptr<Transport> ThreadFabric::connect(int rank, Activity& activity) {
  return std::make_unique<Link>(*this, rank, activity);
}

}  // namespace lockstep
