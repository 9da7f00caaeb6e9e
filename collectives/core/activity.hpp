#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace lockstep {

/// What one rank is doing, for a watchdog or a signal handler to read while the rank is stuck.
class Activity {
 public:
  enum class Direction { none, sending, receiving };
  static constexpr int any_peer = -1;

  /// Marks the rank as inside a call, named by a string literal, for as long as it lives.
  class Inside {
   public:
    /// `grace` asks a watchdog for so many more seconds.
    Inside(Activity& activity, const char* call, double grace = 0);
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside();

   private:
    Activity& activity_;
    const char* outer_;
    double outer_grace_;
  };

  /// The rank looked for a transfer, and only a peer can complete it.
  void poll(Direction direction, int peer, std::uint64_t bytes);
  /// A transfer started or completed.
  void transfer();

  const char* call() const { return call_; }
  double grace() const { return grace_; }
  std::uint64_t polls() const { return polls_; }
  std::uint64_t transfers() const { return transfers_; }
  /// True from the first `poll` to the end of the call that it was in.
  bool blocked() const { return blocked_; }
  /// "MPI_Send, sending 4 B to rank 1"; empty outside any call.
  std::string describe() const;

 private:
  std::atomic<const char*> call_ = nullptr;
  std::atomic<Direction> direction_ = Direction::none;
  std::atomic<double> grace_ = 0;
  std::atomic<bool> blocked_ = false;
  std::atomic<int> peer_ = any_peer;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> polls_ = 0;
  std::atomic<std::uint64_t> transfers_ = 0;
};

}  // namespace lockstep
