#include "collectives/schedules/longest_path.hpp"

#include <deque>

namespace lockstep {
namespace {

class PathTimer {
 public:
  PathTimer(const Algorithm& algorithm, int world, double bytes,
            const std::function<Link(int, int)>& link_between)
      : link_between_(link_between) {
    // The count is so large that the differences between the lengths of chunks are negligible.
    constexpr std::size_t count = std::size_t{1} << 44;
    element_bytes_ = bytes / count;
    for (int rank = 0; rank < world; ++rank) {
      ranks_.push_back({algorithm.schedule({.world = world, .count = count}, rank)});
      ready_.push_back(rank);
    }
  }

  double run() {
    for (; !ready_.empty(); ready_.pop_front()) advance(ready_.front());
    double last = 0;
    for (const Rank& rank : ranks_) last = std::max(last, rank.ends);
    return last;
  }

 private:
  struct Rank {
    Schedule schedule;
    std::size_t next = 0;
    std::vector<Transfer> sends{};  ///< The sends of its current exchange that are not yet matched.
    std::vector<Transfer> receives{};
    double begun = 0;
    double ends = 0;
    double free_to_send = 0;
    double free_to_receive = 0;
  };

  Rank& at(int rank) { return ranks_[static_cast<std::size_t>(rank)]; }

  /// Starts the rank's next exchange.
  void advance(int number) {
    Rank& rank = at(number);
    const std::vector<Step>& steps = rank.schedule.steps;
    while (rank.next < steps.size() && steps[rank.next].kind != Step::Kind::exchange) ++rank.next;
    if (rank.next == steps.size()) return;
    const auto sends = rank.schedule.reads(steps[rank.next]);
    const auto receives = rank.schedule.writes(steps[rank.next++]);
    rank.begun = rank.ends;
    rank.sends.assign(sends.begin(), sends.end());
    rank.receives.assign(receives.begin(), receives.end());
    for (const Transfer& send : sends) match(number, send.peer);
    for (const Transfer& receive : receives) match(receive.peer, number);
  }

  void match(int from, int to) {
    Rank& sender = at(from);
    Rank& receiver = at(to);
    const auto with = [](std::vector<Transfer>& open, int peer) {
      return std::find_if(open.begin(), open.end(), [&](auto& one) { return one.peer == peer; });
    };
    const auto send = with(sender.sends, to);
    const auto receive = with(receiver.receives, from);
    if (send == sender.sends.end() || receive == receiver.receives.end()) return;
    const Link link = link_between_(from, to);
    const double sent =
        std::max({sender.begun, receiver.begun, sender.free_to_send, receiver.free_to_receive}) +
        static_cast<double>(send->range.count) * element_bytes_ / link.bandwidth;
    sender.free_to_send = receiver.free_to_receive = sent;
    sender.sends.erase(send);
    receiver.receives.erase(receive);
    for (const int end : {from, to}) {
      at(end).ends = std::max(at(end).ends, sent + link.latency);
      if (at(end).sends.empty() && at(end).receives.empty()) ready_.push_back(end);
    }
  }

  const std::function<Link(int, int)>& link_between_;
  double element_bytes_;
  std::vector<Rank> ranks_;
  std::deque<int> ready_;
};

}  // namespace

double longest_path(const Algorithm& algorithm, int world, double bytes,
                    const std::function<Link(int from, int to)>& link_between) {
  return PathTimer(algorithm, world, bytes, link_between).run();
}

}  // namespace lockstep
