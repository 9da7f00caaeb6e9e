#pragma once

#include "collectives/support/random.hpp"
#include "properties/cases/scope.hpp"

namespace lockstep {

/// Makes the cases for simulated GPUs in one world. Each is a single batch with a machine seed of
/// its own. Sizes are those of the larger buffer, and are cut to what the target takes. Every
/// member needs `supported` to have a collective.
class SimulatedCases {
 public:
  /// `supported` must outlive this object.
  explicit SimulatedCases(const SupportedCases& supported);

  /// A few calls of several warps, with every family of inputs, in place and out of place.
  Case first();
  /// Returns calls like those, on registered buffers.
  Case registered();
  /// The shortest calls, empty ones, counts round a whole number of blocks, and buffers with no
  /// more alignment than the target asks for.
  std::vector<Case> edges();
  Case of_reduction(Collective collective, const Reduction& reduction);
  /// One call that is a little larger than `bytes`, so that its count divides by nothing.
  Case rung(std::size_t bytes);
  /// One call of the simplest type for each count, in a row.
  Case of_counts(const std::vector<std::size_t>& counts);
  /// Enough short calls in a row to overflow a counter of 8 bits.
  Case long_run();
  /// Calls at and around `bytes`, with a smaller one between them.
  Case around(std::size_t bytes);
  /// Random calls of up to `max_bytes`, in one of several patterns. The largest is near that size.
  Case sequence(std::size_t max_bytes);
  /// Graphs that are replayed, with ordinary calls between them.
  Case graphs(std::size_t max_bytes);
  /// The given calls, fitted to the target.
  Case batch(std::vector<Call> calls);

  /// The number of calls that `around` and `sequence` make, on average.
  static constexpr double calls_in_a_sequence = 4;

 private:
  Call plain_call(std::size_t bytes);
  Call varied_call(std::size_t bytes, bool any_reduction);
  void resize(Call& call, std::size_t bytes) const;
  std::size_t near(std::size_t bytes);
  std::size_t below(std::size_t bytes);

  const SupportedCases& supported_;
  Random random_;
};

}  // namespace lockstep
