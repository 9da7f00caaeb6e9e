#pragma once

#include "properties/cases/scope.hpp"

// The systematic cases for one world size. Each aims at a class of faults, and none at a particular
// known fault.
namespace lockstep {

enum class Stage : std::uint8_t {
  types,
  sizes,
  layouts,
  sequences,
  communicators,
  long_runs,
  traffic,
  large,
  training,
  random,
  graphs,
  start_ups,
  races,
  assumptions,
  compression,
  range,
  views,
  buckets,
  thresholds,
  in_flight,
  mpi_only,
  leaks,
  shutdown,
  registered
};
const Spellings& spellings(Stage);

struct PlannedCase {
  Stage stage;
  Case tried;
};

/// Returns one small case for each type and operator of the scope, whether or not it is supported.
/// The results tell the sweep which ones the target really has.
std::vector<PlannedCase> probes(const SupportedCases& supported);

/// Returns the sweep. Small cases come first, so that a first failure needs little shrinking.
std::vector<PlannedCase> sweep(const SupportedCases& supported);

/// Returns about a hundred cases from all over the sweep, for a far world or a layout of nodes.
/// Each value of `variant` gives other seeds and types.
std::vector<PlannedCase> light_sweep(const SupportedCases& supported, std::uint64_t variant);

/// The size of the one large buffer that a target on MPI gets by default.
constexpr std::size_t far_buffer_bytes = 64 << 20;

}  // namespace lockstep
