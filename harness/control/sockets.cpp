#include "harness/control/sockets.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>

#include <fmt/core.h>

#include "collectives/core/capabilities.hpp"
#include "collectives/support/host_name.hpp"
#include "collectives/support/leading_number.hpp"

namespace lockstep {
namespace {

/// A machine that has not answered for this long is considered gone.
constexpr int silent_seconds = 10;

struct Endpoint {
  sockaddr_storage address{};
  socklen_t length = sizeof address;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address); }
};

/// Returns nothing if there is no such host.
std::optional<Endpoint> resolve(const std::string& address) {
  Endpoint endpoint;
  if (address.starts_with('@')) {
    auto& local = reinterpret_cast<sockaddr_un&>(endpoint.address);
    local.sun_family = AF_UNIX;
    const std::size_t length = address.copy(&local.sun_path[1], sizeof local.sun_path - 1, 1);
    endpoint.length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    return endpoint;
  }
  const std::size_t colon = address.rfind(':');
  const bool has_port = colon != std::string::npos && colon > 0 &&
                        (address.find(':') == colon || address[colon - 1] == ']');
  std::string host = address.substr(0, has_port ? colon : std::string::npos);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  const std::string port = has_port ? address.substr(colon + 1) : "0";
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (leading_number(port.c_str()) > 65'535 ||
      ::getaddrinfo(host.c_str(), port.c_str(), &wanted, &found) != 0)
    return std::nullopt;
  std::memcpy(&endpoint.address, found->ai_addr, endpoint.length = found->ai_addrlen);
  ::freeaddrinfo(found);
  return endpoint;
}

void set_socket_option(const Descriptor& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

/// Turns on TCP keep-alive, so that both ends notice a cut link. A process that is merely stopped
/// is not taken for gone, because its kernel still answers.
void enable_keepalive(const Descriptor& socket) {
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 2);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 2);
  set_socket_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, silent_seconds * 1000);
}

}  // namespace

Listener listen_at(const std::string& address) {
  std::optional<Endpoint> endpoint = resolve(address);
  if (!endpoint) throw UsageError(fmt::format("there is no '{}'", address));
  Listener listener{Descriptor(::socket(endpoint->address.ss_family,
                                        SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
                    address};
  const int socket = listener.socket.get();
  set_socket_option(listener.socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (socket < 0 || ::bind(socket, endpoint->get(), endpoint->length) != 0 ||
      ::listen(socket, 2 * max_world) != 0) {
    if (errno == EADDRNOTAVAIL) {
      throw UsageError(
          fmt::format("'{}' is not this machine's, which is called {}", address, host_name()));
    }
    throw EnvironmentError(fmt::format("cannot listen at {}: {}", address, last_error()));
  }
  if (address.starts_with('@')) return listener;

  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(socket, endpoint->get(), &endpoint->length);
  ::getnameinfo(endpoint->get(), endpoint->length, host.data(), host.size(), port.data(),
                port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  if (const std::string_view any = host.data(); any == "0.0.0.0" || any == "::")
    throw UsageError("name the address by which the other machines reach this one");
  listener.address = fmt::format("[{}]:{}", host.data(), port.data());
  return listener;
}

Descriptor Listener::accept() const {
  for (;;) {
    Descriptor other(::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!other) return other;
    // Sending to a stopped worker must not block the supervisor for ever.
    const timeval limits{.tv_sec = silent_seconds};
    ::setsockopt(other.get(), SOL_SOCKET, SO_SNDTIMEO, &limits, sizeof limits);
    if (!address.starts_with('@')) {
      enable_keepalive(other);
      return other;
    }
    ucred peer{};
    socklen_t length = sizeof peer;
    if (::getsockopt(other.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
        peer.uid == ::geteuid()) {
      return other;
    }
  }
}

Descriptor connect_to(const std::string& address) {
  Endpoint endpoint = resolve(address).value();
  Descriptor socket(::socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool local = address.starts_with('@');
  if (!local) enable_keepalive(socket);
  if (socket && ::connect(socket.get(), endpoint.get(), endpoint.length) == 0) return socket;
  throw EnvironmentError(
      fmt::format("cannot reach the supervisor{}: {}{}", local ? "" : " at " + address,
                  last_error(), local ? "; ranks on other machines need --control-address" : ""));
}

}  // namespace lockstep
