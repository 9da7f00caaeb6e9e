#pragma once

#include <optional>

namespace lockstep {

/// The speed of the machine at one moment, with no target involved. On a virtual machine both
/// figures change for seconds at a time, as the host moves its cores and lends out their siblings.
struct Control {
  double hop_seconds = 0;      ///< For a cache line to go from one core to another.
  double compute_seconds = 0;  ///< For a fixed piece of arithmetic, on the slower of the two.
};

/// Takes well under a millisecond. Empty on one core.
std::optional<Control> measure_control();

}  // namespace lockstep
