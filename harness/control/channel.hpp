#pragma once

#include <optional>

#include "collectives/support/files.hpp"
#include "harness/control/messages.hpp"

namespace lockstep {

/// Sends and receives messages over a socket. Each message is preceded by its length.
class Channel {
 public:
  static constexpr std::uint64_t max_message_bytes = std::uint64_t{8} << 30;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  /// Connects to the supervisor, and sends the launch's token to prove that it belongs to the
  /// launch.
  Channel(const std::string& address, std::string_view token);

  int descriptor() const { return socket_.get(); }

  /// Returns false if the other end is gone. `bytes` must come from `encode`.
  bool send(std::string_view bytes);
  bool send(const Message& message) { return send(std::string_view(encode(message))); }
  /// This is safe to call from a signal handler.
  void send_crash(const Crash& crash);

  /// Buffers the bytes that have arrived, and with `wait` blocks until there are some. Returns
  /// false once the other end is gone.
  bool fill(bool wait);
  /// Consumes the token with which a connection starts, and returns whether it is the right one.
  /// Returns nothing until enough bytes have arrived.
  std::optional<bool> take_token(std::string_view token);
  /// Returns the next message if all of it is buffered. Throws std::exception if it is longer than
  /// `limit` or cannot be decoded.
  std::optional<Message> take(std::uint64_t limit = max_message_bytes);
  /// Waits for the next message. Returns nothing once the other end is gone.
  std::optional<Message> receive();

 private:
  bool write(std::string_view bytes);

  Descriptor socket_;
  std::string arrived_;
};

}  // namespace lockstep
