#include "simulator/server/server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <list>

#include "simulator/server/rounds.hpp"

namespace lockstep::sim {
namespace {

std::vector<Rank> ranks_for(const Service& service) {
  std::vector<Rank> ranks;
  while (std::ssize(ranks) < service.hosts) ranks.emplace_back(service.grace);
  return ranks;
}

/// Moves messages between the sockets and the rounds. It never waits for any one rank.
class Server {
 public:
  explicit Server(Service service)
      : listener_(std::move(service.listener)),
        ranks_(ranks_for(service)),
        rounds_(service.gpus, ranks_) {
    if (service.connected) strangers_.emplace_back(std::move(service.connected));
  }

  Report run() {
    for (Rounds::Rest rest;; rest = rounds_.play()) {
      exchange(rest);
      // The first rank may have come and gone before the others have found the socket.
      if (is_deserted() && listener_) exchange(std::chrono::seconds(1));
      if (is_deserted()) return rounds_.take_report();
    }
  }

 private:
  bool is_deserted() const {
    return strangers_.empty() &&
           std::ranges::none_of(ranks_, [](const Rank& rank) { return rank.channel.has_value(); });
  }

  void exchange(Rounds::Rest rest) {
    std::vector<pollfd> watched;
    for (const Rank& rank : ranks_) {
      const bool has_unsent = rank.channel && rank.channel->unsent_bytes() > 0;
      watched.push_back({rank.channel ? rank.channel->socket() : -1,
                         static_cast<short>(POLLIN | (has_unsent ? POLLOUT : 0))});
    }
    for (const Channel& stranger : strangers_) watched.push_back({stranger.socket(), POLLIN});
    watched.push_back({listener_.get(), POLLIN});
    while (::poll(watched.data(), watched.size(), rest ? static_cast<int>(rest->count()) : -1) <
           0) {
      if (errno != EINTR) checked(-1, "wait for its ranks");
    }
    for (std::size_t host = 0; host < ranks_.size(); ++host) {
      if (watched[host].revents != 0) hear(ranks_[host]);
    }
    if (watched.back().revents != 0) {
      strangers_.emplace_back(File(
          checked(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC), "admit a rank")));
    }
    strangers_.remove_if([&](Channel& stranger) { return greet(stranger); });
  }

  void hear(Rank& rank) {
    rank.channel->send_what_fits();
    const bool is_there = rank.channel->receive();
    while (const auto message = rank.channel->next())
      rounds_.take(rank.hello->host, decode_request(*message));
    if (is_there) return;
    rank.channel.reset();
    rank.blocked.clear();
  }

  /// Returns whether the connection is a stranger's no longer.
  bool greet(Channel& stranger) {
    const bool is_there = stranger.receive();
    const auto message = stranger.next();
    if (!message) return !is_there;
    const Request request = decode_request(*message);
    const auto& hello = std::get<Hello>(request.body);
    Rank& rank = ranks_.at(static_cast<std::size_t>(hello.host));
    if (rank.hello) throw std::runtime_error("two processes have joined as one rank");
    rank.hello = hello;
    rank.channel = std::move(stranger);
    rounds_.take(hello.host, request);
    hear(rank);
    if (std::ranges::all_of(ranks_, [](const Rank& one) { return one.hello.has_value(); }))
      listener_ = File();
    return true;
  }

  File listener_;
  std::list<Channel> strangers_;  ///< Connections that have not yet said which rank they are.
  std::vector<Rank> ranks_;
  Rounds rounds_;
};

}  // namespace

Report serve(Service service) { return Server(std::move(service)).run(); }

}  // namespace lockstep::sim
