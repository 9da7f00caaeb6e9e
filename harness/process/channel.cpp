#include "harness/process/channel.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

namespace lockstep {
namespace {

using Length = std::uint64_t;
/// In place of a length: the bytes of a Crash follow.
constexpr Length crash_mark = UINT64_MAX;

struct CrashFrame {
  Length mark;
  Crash crash;
};

template <class Call>
Descriptor open_socket(const std::string& name, int flags, const char* verb, Call call) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket || call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) != 0) {
    throw EnvironmentError(std::string("cannot ") + verb + " the control socket: " + last_error());
  }
  return socket;
}

}  // namespace

Channel Channel::connect(const std::string& name) {
  return Channel(
      open_socket(name, 0, "reach (workers must run on the supervisor's machine)", ::connect));
}

Descriptor Channel::listen(const std::string& name) {
  Descriptor socket = open_socket(name, SOCK_NONBLOCK, "open", ::bind);
  if (::listen(socket.get(), 2 * max_world) != 0)
    throw EnvironmentError("cannot listen: " + last_error());
  return socket;
}

bool Channel::send(std::string_view bytes) {
  const Length length = bytes.size();
  std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
  frame += bytes;
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

void Channel::send_crash(const Crash& crash) {
  const CrashFrame frame{crash_mark, crash};
  ::send(socket_.get(), &frame, sizeof frame, MSG_NOSIGNAL);
}

bool Channel::fill(bool wait) {
  std::array<char, 1 << 16> block;  // Left uninitialised, since this runs for every message.
  const ssize_t length = ::recv(socket_.get(), block.data(), block.size(), wait ? 0 : MSG_DONTWAIT);
  if (length > 0) arrived_.append(block.data(), static_cast<std::size_t>(length));
  return length > 0 || (length < 0 && (errno == EINTR || errno == EAGAIN));
}

std::optional<Message> Channel::take(std::uint64_t limit) {
  Length length = 0;
  if (arrived_.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, arrived_.data(), sizeof length);
  if (length == crash_mark) {
    CrashFrame frame{};
    if (arrived_.size() < sizeof frame) return std::nullopt;
    std::memcpy(&frame, arrived_.data(), sizeof frame);
    arrived_.erase(0, sizeof frame);
    return frame.crash;
  }
  if (length > limit) throw std::length_error("a message is over the limit");
  if (arrived_.size() - sizeof length < length) return std::nullopt;
  Message message = decode(std::string_view(arrived_).substr(sizeof length, length));
  arrived_.erase(0, sizeof length + length);
  return message;
}

std::optional<Message> Channel::receive() {
  for (;;) {
    if (auto message = take()) return message;
    if (!fill(true)) return std::nullopt;
  }
}

}  // namespace lockstep
