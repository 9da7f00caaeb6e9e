#pragma once

#include <optional>
#include <string>

#include "simulator/values/work.hpp"

namespace lockstep::sim {

/// What a runtime must know of a kernel to check a launch and to lay out its parameters.
struct KernelInfo {
  struct Parameter {
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };

  std::string name{};  ///< Shortened for messages.
  std::vector<Parameter> parameters{};
  std::size_t parameter_bytes = 0;
  std::size_t static_shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::optional<std::uint64_t> max_threads{};  ///< From `__launch_bounds__`.
  std::optional<Dim3> required_block{};
  std::optional<Dim3> required_cluster{};  ///< From `__cluster_dims__`.
};

}  // namespace lockstep::sim
