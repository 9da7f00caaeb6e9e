#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace lockstep::sim {

/// Owns a file descriptor, or nothing if it is negative.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

/// Throws std::system_error if `result` is negative. `doing` completes "the simulator cannot ...".
int checked(int result, std::string_view doing);

/// Whole messages over a stream socket. One thread may send while another receives.
class Channel {
 public:
  explicit Channel(File socket) : socket_(std::move(socket)) {}

  int socket() const { return socket_.get(); }

  void queue(std::string_view message);
  std::size_t unsent_bytes() const { return outgoing_.size() - sent_; }
  /// What is queued for a peer that has gone is dropped.
  void send_all() { send(0); }
  void send_what_fits();

  /// Whether nothing waits to be sent or to be received.
  bool is_quiet() const;
  /// Reads what has arrived, and never waits. Returns false if the peer has gone.
  bool receive();
  /// The message is valid until the next `receive`.
  std::optional<std::string_view> next();

 private:
  void send(int flags);

  File socket_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::string incoming_;
  std::size_t taken_ = 0;
};

}  // namespace lockstep::sim
