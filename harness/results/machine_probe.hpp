#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace lockstep {

/// The speed of the machine at one moment, measured with no target involved. On a virtual machine
/// these times change for seconds on end, as the host moves the virtual cores and gives shared
/// caches and execution units to other guests.
struct MachineProbe {
  double hop_seconds = 0;  ///< The time for a cache line to move from one core to another.
  /// The time for a fixed piece of arithmetic, on the slower of the two cores.
  double compute_seconds = 0;
  /// The time to read memory that is not in the core's own caches, or 0 if it was not measured.
  double memory_seconds = 0;
};

/// Measures the machine for a benchmark whose buffers have `bytes` each. It takes a few
/// milliseconds, and returns nothing if only one core is usable.
std::optional<MachineProbe> probe_machine(std::size_t bytes);

MachineProbe median_probe(const std::vector<MachineProbe>& probes);
/// Returns the largest factor by which any part of the probe slowed down, and at least 1. A time
/// that is made of such parts cannot have grown by more.
double largest_slowdown(const MachineProbe& from, const MachineProbe& to);

}  // namespace lockstep
