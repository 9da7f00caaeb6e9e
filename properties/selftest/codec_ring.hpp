#pragma once

#include <cmath>

#include "collectives/support/random.hpp"
#include "properties/selftest/fault_injector.hpp"

namespace lockstep {

/// A compressed ring all-reduce of floats. Each rank gathers all inputs and does the whole ring's
/// arithmetic itself. The virtual functions mark the places where real codecs go wrong.
class CodecRing {
 public:
  using Floats = std::vector<float>;

  explicit CodecRing(FaultInjector& injector);
  CodecRing(const CodecRing&) = delete;
  CodecRing& operator=(const CodecRing&) = delete;
  virtual ~CodecRing() = default;

  void run();

 protected:
  /// Returns what the receiver of a chunk decodes.
  virtual Floats send(Floats chunk);
  /// Returns the scale of each block of a chunk.
  virtual Floats scales_of(const Floats& chunk);
  /// Returns the magnitude that a block's highest code stands for. A NaN counts as the largest.
  virtual float scale_of(std::span<const float> block);
  virtual float send_element(float value, float scale);
  /// Rounds a value that has been scaled to the format's codes.
  virtual float round(float code) { return std::nearbyint(code); }
  /// Returns how many times this rank's input is added.
  virtual float weight_of(int /*rank*/) { return 1; }
  /// Returns what a chunk's owner keeps, given its own sum and what the other ranks decode.
  virtual Floats kept_by_owner(const Floats& /*sum*/, Floats decoded) { return decoded; }

  FaultInjector& injector_;
  Lossy lossy_;
  float levels_;
  Random random_;  ///< It gives the same numbers on every rank.
};

}  // namespace lockstep
