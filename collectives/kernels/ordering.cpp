#include "collectives/kernels/ordering.hpp"

#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep::kernel {
namespace {

void merge(std::vector<std::uint32_t>& into, const std::vector<std::uint32_t>& from) {
  for (std::size_t i = 0; i < from.size(); ++i) into[i] = std::max(into[i], from[i]);
}

bool covers(const Range& outer, const Range& inner) {
  return outer.offset <= inner.offset && inner.offset + inner.count <= outer.offset + outer.count;
}

}  // namespace

Ordering::Ordering(int world, int blocks) : blocks_(static_cast<std::size_t>(blocks)) {
  const std::size_t actors = static_cast<std::size_t>(world) * blocks_;
  known_ = acquired_ = std::vector(actors, Clock(actors));
  signals_.resize(actors * slots);
}

void Ordering::join_blocks(std::size_t first_actor) {
  for (std::size_t actor = first_actor; actor < first_actor + blocks_; ++actor) {
    sync(actor);
    merge(known_[first_actor], known_[actor]);
  }
  for (std::size_t actor = first_actor + 1; actor < first_actor + blocks_; ++actor)
    known_[actor] = known_[first_actor];
}

void Ordering::begin_launch() {
  for (std::size_t first = 0; first < known_.size(); first += blocks_) join_blocks(first);
  std::erase_if(accesses_, [](const auto& entry) { return entry.first.second != Buffer::scratch; });
}

std::optional<Ordering::Access> Ordering::write_as_caller(int rank, const Range& range,
                                                          int launch) {
  const std::size_t first = static_cast<std::size_t>(rank) * blocks_;
  join_blocks(first);
  const auto race = touch(
      rank, {.actor = first, .range = range, .writes = true, .launch = launch, .by_caller = true});
  join_blocks(first);
  return race;
}

void Ordering::sync(std::size_t actor) {
  merge(known_[actor], acquired_[actor]);
  ++known_[actor][actor];
}

std::uint64_t Ordering::flag(std::size_t actor, int slot) const {
  const std::vector<Signal>& raised = signals_[flag_index(actor, slot)];
  return raised.empty() ? 0 : raised.back().epoch;
}

bool Ordering::signal(std::size_t actor, const Action& action) {
  if (action.epoch < flag(actor, action.slot)) return false;
  signals_[flag_index(actor, action.slot)].push_back(
      {action.epoch, action.order == Order::strong ? known_[actor] : Clock()});
  return true;
}

bool Ordering::wait(std::size_t actor, const Action& action) {
  if (action.epoch == 0) return true;
  const std::size_t peer = static_cast<std::size_t>(action.peer) * blocks_ + actor % blocks_;
  const std::vector<Signal>& raised = signals_[flag_index(peer, action.slot)];
  // Assume that the wait sees the earliest signal that satisfies it, which gives the weakest order.
  const auto first = std::partition_point(raised.begin(), raised.end(), [&](const Signal& signal) {
    return signal.epoch < action.epoch;
  });
  if (first == raised.end()) return false;
  if (action.order == Order::strong) merge(acquired_[actor], first->released);
  return true;
}

std::optional<Ordering::Access> Ordering::touch(int rank, Access access) {
  const Clock& known = known_[access.actor];
  access.time = known[access.actor];
  std::vector<Access>& history = accesses_[{rank, access.range.buffer}];
  for (const Access& earlier : history) {
    if (!(earlier.writes || access.writes) || !overlap(earlier.range, access.range)) continue;
    const bool same_threads =
        earlier.actor == access.actor && earlier.range.offset == access.range.offset;
    if (earlier.time >= known[earlier.actor] && !same_threads) return earlier;
  }
  // Forget the accesses that this one supersedes: whatever races with them also races with this
  // one.
  std::erase_if(history, [&](const Access& earlier) {
    return covers(access.range, earlier.range) &&
           (access.writes ||
            (!earlier.writes && earlier.actor == access.actor && earlier.time < access.time));
  });
  history.push_back(access);
  return std::nullopt;
}

}  // namespace lockstep::kernel
