#pragma once

#include <cstdint>
#include <initializer_list>

namespace lockstep::sim {

/// SplitMix64. The standard library's distributions differ between vendors, and a saved seed must
/// give the same run everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(mix(seed)) {}

  static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }
  std::uint64_t below(std::uint64_t limit) { return bits() % limit; }
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }

  template <class Value>
  Value one_of(std::initializer_list<Value> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t state_;
};

}  // namespace lockstep::sim
