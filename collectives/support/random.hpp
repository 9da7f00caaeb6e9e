#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace lockstep {

/// The SplitMix64 generator. Saved cases depend on its exact output, which the standard library's
/// distributions do not guarantee. It is also cheap enough to seed once per element.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// Gives an independent sequence for each value of `stream` under one seed.
  Random(std::uint64_t seed, std::uint64_t stream) : state_(Random(seed).next() ^ stream) {
    state_ = next();
  }

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// Returns an integer from 0 to `max`, both included.
  std::uint64_t up_to(std::uint64_t max) {
    __extension__ using UInt128 = unsigned __int128;
    return static_cast<std::uint64_t>(next() * (UInt128{max} + 1) >> 64);
  }

  int between(int min, int max) {
    return min + static_cast<int>(up_to(static_cast<std::uint64_t>(max - min)));
  }

  bool one_in(std::uint64_t n) { return up_to(n - 1) == 0; }

  /// Returns a number in [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  template <class Items>
  auto pick(const Items& items) {
    return items[up_to(items.size() - 1)];
  }

  template <class Items>
  void shuffle(Items& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[up_to(i - 1)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace lockstep
