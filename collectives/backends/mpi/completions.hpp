#pragma once

#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {

/// Runs `call` in the loop until it fails, and turns its error code into a completion. `name` is
/// shown if the rank hangs, and may be null.
template <class Call>
Completion run_in(const Loop& loop, const char* name, Call call) {
  const Activity::Inside inside(layer().activity(), name);
  int code = MPI_SUCCESS;
  loop.run([&] { return (code = call()) == MPI_SUCCESS; });
  if (code == MPI_SUCCESS) return {};
  if (means_unsupported(code)) return {.status = Completion::Status::unsupported};
  return {Completion::Status::failed, "returned " + error_text(code), error_class_text(code)};
}

}  // namespace lockstep::mpi
