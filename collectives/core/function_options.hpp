#pragma once

#include <string>

namespace lockstep {

/// What the user says about how an MPI function is to be called.
struct FunctionOptions {
  bool wide_count = false;  ///< Its count is a size_t, so it may be given more than INT_MAX.
  bool world_only = false;  ///< It works only on MPI_COMM_WORLD.
  /// Functions of its library to call after MPI has started, and before MPI ends. They may be
  /// empty.
  std::string initialiser{};
  std::string finaliser{};
};

}  // namespace lockstep
