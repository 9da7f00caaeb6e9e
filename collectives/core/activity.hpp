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

  /// Marks the rank as inside a call for as long as this object lives. `call` must last until
  /// the process ends, as a string literal does.
  class Inside {
   public:
    /// `grace` is the number of extra seconds that a watchdog should allow this call.
    Inside(Activity& activity, const char* call, double grace = 0);
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside();

   private:
    Activity& activity_;
    const char* outer_;
    double outer_grace_;
  };

  /// Records that the rank has tested a transfer, and must wait for a peer to complete it.
  void poll(Direction direction, int peer, std::uint64_t bytes);
  /// Records that a transfer has started or completed, which counts as progress.
  void transfer();
  /// Records whether the rank has been seen to use no processor time.
  void set_asleep(bool asleep) { asleep_ = asleep; }

  bool asleep() const { return asleep_; }
  const char* call() const { return call_; }
  double grace() const { return grace_; }
  std::uint64_t polls() const { return polls_; }
  std::uint64_t transfers() const { return transfers_; }
  /// Is true from the first `poll` until the end of the call that polled.
  bool blocked() const { return blocked_; }
  /// Returns text such as "MPI_Send, sending 4 B to rank 1", or an empty string outside any call.
  std::string describe() const;

 private:
  std::atomic<const char*> call_ = nullptr;
  std::atomic<Direction> direction_ = Direction::none;
  std::atomic<double> grace_ = 0;
  std::atomic<bool> blocked_ = false;
  std::atomic<bool> asleep_ = false;
  std::atomic<int> peer_ = any_peer;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> polls_ = 0;
  std::atomic<std::uint64_t> transfers_ = 0;
};

}  // namespace lockstep
