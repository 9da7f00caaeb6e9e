#pragma once

#include <string>

namespace lockstep {

/// The GPUs of this machine. This header needs no CUDA, so the supervisor can use it.
struct Gpus {
  int count = 0;
  std::string name{};     ///< The name of the first GPU.
  std::size_t bytes = 0;  ///< The memory of the first GPU.
  bool simulated = false;
};

}  // namespace lockstep
