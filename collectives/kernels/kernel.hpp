#pragma once

#include <optional>

#include <lockstep/kernel.hpp>

#include "collectives/core/capabilities.hpp"

namespace lockstep {

/// A fused all-reduce. `auto` has two bodies, and picks by size.
struct Kernel {
  using Body = void (*)(kernel::Block&);

  std::string name{};
  std::string summary{};
  Body for_small = nullptr;
  Body for_large = for_small;
  /// Each element goes through one reduction, which can therefore divide an average too.
  bool built_in = false;
};

/// How a policy lays out its work, in bytes.
struct Geometry {
  int blocks;
  std::size_t stage_bytes;
  std::size_t lane_bytes;
};

/// Both stages and a piece of the input fit a core's L2 cache.
constexpr Geometry host_geometry{1, 128 << 10, 64};
constexpr Geometry cuda_geometry{32, 256 << 10, 128};

const std::vector<Kernel>& built_in_kernels();
/// Null if there is none of that name.
const Kernel* find_kernel(std::string_view name);
/// From a plug-in written against lockstep/kernel.hpp. Empty if it has no kernel of that name.
std::optional<Kernel> load_kernel(const std::string& path, const std::string& name);

Capabilities kernel_capabilities();

}  // namespace lockstep
