#pragma once

#include <string>

namespace lockstep {

/// Those of this machine. The supervisor gets this, and needs no CUDA for it.
struct Gpus {
  int count = 0;
  std::string name{};     ///< Of the first.
  std::size_t bytes = 0;  ///< Of the first.
};

}  // namespace lockstep
