#include "harness/control/channel.hpp"

#include <sys/socket.h>

#include <cstring>

#include "harness/control/sockets.hpp"

namespace lockstep {
namespace {

using Length = std::uint64_t;
/// A frame that has this in place of its length holds the raw bytes of a Crash.
constexpr Length crash_mark = UINT64_MAX;

struct CrashFrame {
  Length mark;
  Crash crash;
};

}  // namespace

Channel::Channel(const std::string& address, std::string_view token)
    : socket_(connect_to(address)) {
  write(token);
}

std::optional<bool> Channel::take_token(std::string_view token) {
  if (arrived_.size() < token.size()) return std::nullopt;
  // Every byte is compared, so that the time taken does not reveal how much of the token was right.
  int difference = 0;
  for (std::size_t i = 0; i < token.size(); ++i) difference |= arrived_[i] ^ token[i];
  arrived_.erase(0, token.size());
  return difference == 0;
}

bool Channel::send(std::string_view bytes) {
  const Length length = bytes.size();
  std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
  return write(frame += bytes);
}

bool Channel::write(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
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
  // The block is left uninitialised, because this runs for every message.
  std::array<char, 1 << 16> block;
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
