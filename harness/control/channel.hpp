#pragma once

#include <optional>

#include "collectives/support/files.hpp"
#include "harness/control/messages.hpp"

namespace lockstep {

/// Messages over a socket, each after its length.
class Channel {
 public:
  static constexpr std::uint64_t most_bytes = std::uint64_t{8} << 30;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  /// Connects, and shows the token.
  Channel(const std::string& address, std::string_view token);

  int descriptor() const { return socket_.get(); }

  /// False if the other end is gone. `bytes` come from `encode`.
  bool send(std::string_view bytes);
  bool send(const Message& message) { return send(std::string_view(encode(message))); }
  /// Safe in a signal handler.
  void send_crash(const Crash& crash);

  /// Reads what has arrived, waiting for something if asked to. False once the other end is gone.
  bool fill(bool wait);
  /// Takes the token that a connection starts with. Empty until enough has arrived.
  std::optional<bool> shows(std::string_view token);
  /// The next message that has arrived whole. Throws std::exception if it is over the limit or
  /// is no message.
  std::optional<Message> take(std::uint64_t limit = most_bytes);
  /// Waits for the next message. Empty once the other end is gone.
  std::optional<Message> receive();

 private:
  bool write(std::string_view bytes);

  Descriptor socket_;
  std::string arrived_;
};

}  // namespace lockstep
