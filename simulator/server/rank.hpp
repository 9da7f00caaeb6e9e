#pragma once

#include "simulator/server/channel.hpp"
#include "simulator/server/messages.hpp"
#include "simulator/server/presence.hpp"

namespace lockstep::sim {

/// What the server knows of one rank.
struct Rank {
  struct Blocked {
    std::uint64_t number;
    Blocking request;
  };

  explicit Rank(std::chrono::milliseconds grace) : presence(grace) {}

  std::optional<Hello> hello{};
  std::optional<Channel> channel{};
  std::vector<Order> orders{};     ///< Those that have not taken effect yet.
  std::vector<Blocked> blocked{};  ///< One for each thread that waits for an answer.
  int host_functions = 0;          ///< Those that have begun and not returned.
  Presence presence;

  bool has_gone() const { return hello && !channel; }
  bool is_blocked() const { return !blocked.empty() && host_functions == 0; }
  /// Whether it has a thread that is not blocked, and might yet give the GPUs something to do.
  bool has_free_thread() const {
    return channel && count_threads(hello->process) > hello->bystanders + std::ssize(blocked);
  }

  void send(const Reply& reply) {
    if (!channel) return;
    channel->queue(encode(reply));
    channel->send_what_fits();
  }
};

}  // namespace lockstep::sim
