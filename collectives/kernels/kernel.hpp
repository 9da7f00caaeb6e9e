#pragma once

#include <optional>

#include <lockstep/kernel.hpp>

#include "collectives/core/capabilities.hpp"

namespace lockstep {

/// A fused all-reduce kernel. Only `auto` has two different bodies, and picks one by message size.
struct Kernel {
  using Body = void (*)(kernel::Block&);

  std::string name{};
  std::string summary{};
  Body for_small = nullptr;
  Body for_large = for_small;
  /// A built-in kernel passes each element through exactly one reduction, so that reduction can
  /// also do the division of an average.
  bool built_in = false;
};

/// How a policy divides its work: the number of blocks, and the sizes of a stage and of a vector.
struct Geometry {
  int blocks;
  std::size_t stage_bytes;
  std::size_t lane_bytes;
};

/// On the host, both stages and one piece of the input fit in a core's L2 cache.
constexpr Geometry host_geometry{1, 128 << 10, 64};
constexpr Geometry cuda_geometry{32, 256 << 10, 128};

const std::vector<Kernel>& built_in_kernels();
/// Returns the built-in kernel called `name`, or null if there is none.
const Kernel* find_kernel(std::string_view name);
/// Loads a kernel from a plug-in written against lockstep/kernel.hpp. Returns nothing if the
/// plug-in has no kernel called `name`. An empty name matches any kernel.
std::optional<Kernel> load_kernel(const std::string& path, const std::string& name);

Capabilities kernel_capabilities();

}  // namespace lockstep
