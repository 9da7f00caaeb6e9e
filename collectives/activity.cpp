#include "collectives/activity.hpp"

#include <fmt/core.h>

#include "collectives/support/text.hpp"

namespace lockstep {

Activity::Inside::Inside(Activity& activity, const char* call)
    : activity_(activity), outer_(activity.call_.exchange(call)) {}

Activity::Inside::~Inside() {
  activity_.call_ = outer_;
  activity_.blocked_ = false;
}

void Activity::poll(Direction direction, int peer, std::uint64_t bytes) {
  direction_ = direction;
  peer_ = peer;
  bytes_ = bytes;
  blocked_ = true;
  ++polls_;
}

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
