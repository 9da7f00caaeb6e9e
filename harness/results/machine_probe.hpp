#pragma once

#include <cstddef>
#include <optional>

namespace lockstep {

/// The speed of the machine at one moment, with no target involved. On a virtual machine these
/// change for seconds at a time, as the host moves its cores and lends out what they share.
struct MachineProbe {
  double hop_seconds = 0;      ///< For a cache line to go from one core to another.
  double compute_seconds = 0;  ///< For a fixed piece of arithmetic, on the slower of the two.
  double memory_seconds = 0;   ///< For reading beyond the core's caches; 0 if it was not measured.
};

/// For work on buffers of this size. Takes some milliseconds. Empty on one core.
std::optional<MachineProbe> probe_machine(std::size_t bytes);

}  // namespace lockstep
