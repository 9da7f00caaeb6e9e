#pragma once

#include <chrono>

namespace lockstep {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// From the start of an earlier one to the start of this.
  double since(const Stopwatch& earlier) const {
    return std::chrono::duration<double>(start_ - earlier.start_).count();
  }

  /// Returns the seconds so far, and starts again.
  double lap() {
    const auto before = start_;
    start_ = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace lockstep
