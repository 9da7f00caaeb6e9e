#include "simulator/server/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <system_error>

namespace lockstep::sim {

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int checked(int result, std::string_view doing) {
  if (result >= 0) return result;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          "the simulator cannot " + std::string(doing));
}

void Channel::queue(std::string_view message) {
  const std::size_t size = message.size();
  outgoing_.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
}

void Channel::send_what_fits() { send(MSG_DONTWAIT); }

void Channel::send(int flags) {
  while (unsent_bytes() > 0) {
    const ssize_t sent = ::send(socket(), &outgoing_[sent_], unsent_bytes(), flags | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN) return;
    if (sent < 0 && errno != EINTR) break;
    if (sent > 0) sent_ += static_cast<std::size_t>(sent);
  }
  outgoing_.clear();
  sent_ = 0;
}

bool Channel::is_quiet() const {
  pollfd watched{socket(), POLLIN};
  return unsent_bytes() == 0 && ::poll(&watched, 1, 0) == 0;
}

bool Channel::receive() {
  incoming_.erase(0, std::exchange(taken_, 0));
  for (std::array<char, 64 << 10> piece;;) {
    const ssize_t got = ::recv(socket(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
    incoming_.append(piece.data(), static_cast<std::size_t>(got));
    if (got < std::ssize(piece)) return true;
  }
}

std::optional<std::string_view> Channel::next() {
  const std::string_view rest = std::string_view(incoming_).substr(taken_);
  std::size_t size = 0;
  if (rest.size() < sizeof size) return {};
  std::memcpy(&size, rest.data(), sizeof size);
  if (rest.size() - sizeof size < size) return {};
  taken_ += sizeof size + size;
  return rest.substr(sizeof size, size);
}

}  // namespace lockstep::sim
