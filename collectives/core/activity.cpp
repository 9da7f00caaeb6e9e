#include "collectives/core/activity.hpp"

#include <fmt/core.h>

#include "collectives/support/text.hpp"

namespace lockstep {

// Only one thread writes at a time, and readers need no ordering. A stronger memory order would be
// slow enough to show in benchmarks.
constexpr auto relaxed = std::memory_order_relaxed;

Activity::Inside::Inside(Activity& activity, const char* call, double grace)
    : activity_(activity),
      outer_(activity.call_.load(relaxed)),
      outer_grace_(activity.grace_.load(relaxed)) {
  activity_.grace_.store(std::max(grace, outer_grace_), relaxed);
  activity_.call_.store(call, relaxed);
}

Activity::Inside::~Inside() {
  activity_.call_.store(outer_, relaxed);
  activity_.grace_.store(outer_grace_, relaxed);
  activity_.blocked_.store(false, relaxed);
}

void Activity::poll(Direction direction, int peer, std::uint64_t bytes) {
  direction_.store(direction, relaxed);
  peer_.store(peer, relaxed);
  bytes_.store(bytes, relaxed);
  blocked_.store(true, relaxed);
  polls_.store(polls_.load(relaxed) + 1, relaxed);
}

void Activity::transfer() { transfers_.store(transfers_.load(relaxed) + 1, relaxed); }

std::string Activity::describe() const {
  const char* call = call_;
  if (call == nullptr) return "";
  const Direction direction = direction_;
  if (!blocked_ || direction == Direction::none) return call;
  const int peer = peer_;
  const std::string other = peer == any_peer ? "any rank" : fmt::format("rank {}", peer);
  return direction == Direction::sending
             ? fmt::format("{}, sending {} to {}", call, byte_size(bytes_), other)
             : fmt::format("{}, receiving from {}", call, other);
}

}  // namespace lockstep
