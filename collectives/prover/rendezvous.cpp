#include "collectives/prover/rendezvous.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

class Rendezvous {
 public:
  Rendezvous(const std::vector<Schedule>& schedules, SymbolicMemory& memory, const SiteNamer& name,
             Trace* trace)
      : schedules_(schedules),
        memory_(memory),
        name_(name),
        trace_(trace),
        ranks_(schedules.size()) {}

  std::optional<Flaw> run() {
    for (int rank = memory_.shape().world; rank-- > 0;) ready_.push_back(rank);
    while (!ready_.empty() && !mismatch_) {
      const int rank = ready_.back();
      ready_.pop_back();
      advance(rank);
    }
    if (mismatch_) return mismatch_;
    for (int rank = 0; rank < memory_.shape().world; ++rank) {
      if (state(rank).unmatched > 0) return explain_blocked(rank);
    }
    return std::nullopt;
  }

  std::uint64_t rounds() const {
    std::uint64_t latest = 0;
    for (const Rank& rank : ranks_) latest = std::max(latest, rank.round);
    return latest;
  }

 private:
  /// The sends to one peer in an exchange, or the receives from it, in the order they were listed.
  struct Queue {
    int peer;
    bool sends;
    std::uint32_t next;  ///< The index in `Rank::posted` of the first that is unmatched.
    std::uint32_t end;

    std::pair<int, bool> key() const { return {peer, sends}; }
  };

  struct Rank {
    std::uint32_t step = 0;
    std::uint32_t unmatched = 0;  ///< The transfers of its current exchange that still wait.
    std::uint64_t posted_in = 0;  ///< The round after which that exchange began.
    std::uint64_t round = 0;
    std::vector<const Transfer*> posted{};
    std::vector<Queue> queues{};  ///< They are sorted by `Queue::key`.
  };

  Rank& state(int rank) { return ranks_[static_cast<std::size_t>(rank)]; }
  const Schedule& schedule(int rank) const { return schedules_[static_cast<std::size_t>(rank)]; }
  Site site(int rank) { return {rank, state(rank).step}; }

  /// Runs the rank until it has to wait.
  void advance(int rank) {
    const Schedule& mine = schedule(rank);
    while (state(rank).step < mine.steps.size()) {
      const Step& step = mine.steps[state(rank).step];
      if (step.kind == Step::Kind::exchange) return post(rank, step);
      memory_.read(rank, mine.reads(step)[0].range, left_);
      if (step.kind == Step::Kind::reduce) {
        memory_.read(rank, mine.reads(step)[1].range, right_);
        memory_.combine(left_, right_, site(rank), result_);
        left_.swap(result_);
      }
      memory_.write(mine.writes(step)[0].range, left_, site(rank));
      finish_step(rank, "");
    }
  }

  void finish_step(int rank, std::string_view phase) {
    if (trace_ != nullptr) trace_->show(memory_, rank, state(rank).round, phase);
    ++state(rank).step;
  }

  std::string_view phase_of(int rank) {
    std::string_view phase;
    for (const auto& [first, name] : schedule(rank).phases) {
      if (first <= state(rank).step) phase = name;
    }
    return phase;
  }

  void post(int rank, const Step& step) {
    Rank& self = state(rank);
    const Transfer* first_receive = schedule(rank).writes(step).data();
    const auto key = [&](const Transfer* t) { return std::pair(t->peer, t < first_receive); };
    // All other ranks run before this one continues, so its next steps are prefetched now.
    __builtin_prefetch(&step + 3);
    for (const int ahead : {4, 6, 8}) __builtin_prefetch(first_receive + ahead);
    self.unmatched = step.reads + step.writes;
    self.posted_in = self.round;
    self.posted.clear();
    for (std::uint32_t i = 0; i < self.unmatched; ++i)
      self.posted.push_back(first_receive - step.reads + i);
    std::sort(self.posted.begin(), self.posted.end(), [&](const Transfer* a, const Transfer* b) {
      return std::pair(key(a), a) < std::pair(key(b), b);
    });
    self.queues.clear();
    for (std::uint32_t i = 0; i < self.posted.size(); ++i) {
      const auto [peer, sends] = key(self.posted[i]);
      if (self.queues.empty() || self.queues.back().key() != std::pair(peer, sends))
        self.queues.push_back({peer, sends, i, i});
      ++self.queues.back().end;
    }
    for (Queue& queue : self.queues) match(rank, queue);
  }

  void match(int rank, Queue& ours) {
    std::vector<Queue>& queues = state(ours.peer).queues;
    const std::pair wanted(rank, !ours.sends);
    const auto theirs = std::partition_point(queues.begin(), queues.end(),
                                             [&](const Queue& q) { return q.key() < wanted; });
    if (theirs == queues.end() || theirs->key() != wanted) return;
    while (ours.next < ours.end && theirs->next < theirs->end && !mismatch_) {
      const Transfer& own = *state(rank).posted[ours.next++];
      const Transfer& other = *state(ours.peer).posted[theirs->next++];
      ours.sends ? deliver(own, other) : deliver(other, own);
    }
  }

  void deliver(const Transfer& send, const Transfer& receive) {
    const int from = receive.peer;
    const int to = send.peer;
    if (send.range.count != receive.range.count) {
      mismatch_ = {Obligation::matching, Cause::lengths_differ,
                   fmt::format("{} sends {}, but {} receives {}", name_(site(from)),
                               counted(send.range.count, "element"), name_(site(to)),
                               with_commas(receive.range.count))};
      return;
    }
    memory_.read(from, send.range, left_);
    memory_.write(receive.range, left_, site(to));
    const std::uint64_t round = std::max(state(from).posted_in, state(to).posted_in) + 1;
    if (trace_ != nullptr) {
      trace_->messages.push_back({from, to, round, send.range.count, describe(send.range),
                                  describe(schedule(from).steps[state(from).step].source)});
    }
    for (const int rank : {from, to}) {
      state(rank).round = std::max(state(rank).round, round);
      if (--state(rank).unmatched > 0) continue;
      finish_step(rank, trace_ != nullptr ? phase_of(rank) : "");
      ready_.push_back(rank);
    }
  }

  /// Returns the transfers that a blocked rank waits for. It prefers a receive, because no amount
  /// of buffering would end that wait.
  const Queue& awaited(int rank) {
    const Queue* found = nullptr;
    for (const Queue& queue : state(rank).queues) {
      if (queue.next < queue.end && (found == nullptr || (found->sends && !queue.sends)))
        found = &queue;
    }
    return *found;
  }

  std::string wait_of(int rank) {
    const Queue& queue = awaited(rank);
    return fmt::format(
        "{} waits to {} {} {} rank {}", name_(site(rank)), queue.sends ? "send" : "receive",
        describe(state(rank).posted[queue.next]->range), queue.sends ? "to" : "from", queue.peer);
  }

  /// Explains why a rank is blocked. It follows the chain of waits until that forms a cycle or
  /// reaches a rank that has finished.
  Flaw explain_blocked(int rank) {
    std::vector<int> path;
    for (; !contains(path, rank); rank = awaited(rank).peer) {
      if (state(rank).unmatched == 0) {
        return {Obligation::progress, Cause::unmatched_transfer,
                wait_of(path.back()) + ", which has finished"};
      }
      path.push_back(rank);
    }
    path.erase(path.begin(), std::find(path.begin(), path.end(), rank));

    constexpr std::size_t max_ranks_shown = 8;
    Flaw flaw{Obligation::progress, Cause::deadlock};
    std::vector<std::string> cycle;
    for (const int member : path) {
      if (cycle.size() > max_ranks_shown) break;
      cycle.push_back(cycle.size() < max_ranks_shown ? std::to_string(member) : "...");
      if (cycle.size() <= max_ranks_shown) flaw.notes.push_back(wait_of(member));
    }
    flaw.message = fmt::format("deadlock in the wait cycle of ranks {} -> {}: {}",
                               joined(cycle, " -> "), rank, flaw.notes.front());
    flaw.notes.erase(flaw.notes.begin());
    if (std::all_of(path.begin(), path.end(), [&](int member) { return awaited(member).sends; })) {
      flaw.notes.emplace_back(
          "only buffered sends would let this go on; put each send and its receive in one "
          "exchange");
    }
    return flaw;
  }

  const std::vector<Schedule>& schedules_;
  SymbolicMemory& memory_;
  const SiteNamer& name_;
  Trace* trace_;
  std::vector<Rank> ranks_;
  std::vector<int> ready_;
  std::optional<Flaw> mismatch_;
  SymbolicMemory::Contents left_;
  SymbolicMemory::Contents right_;
  SymbolicMemory::Contents result_;
};

}  // namespace

void run_unbuffered(const std::vector<Schedule>& schedules, SymbolicMemory& memory,
                    const SiteNamer& name, Proof& proof, Trace* trace) {
  Rendezvous rendezvous(schedules, memory, name, trace);
  if (auto flaw = rendezvous.run()) {
    proof.examined.insert(flaw->obligation);
    proof.flaws.push_back(*std::move(flaw));
    return;
  }
  proof.examined.insert({Obligation::matching, Obligation::progress});
  proof.steps = rendezvous.rounds();
}

}  // namespace lockstep
