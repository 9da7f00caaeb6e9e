#pragma once

#include <optional>

// The handling of the errors that the MPI library raises.
namespace lockstep::mpi {

/// Installs handlers, so that an error that would abort the job ends only the current case. Call it
/// once MPI has started.
void catch_errors();

/// Marks a call of the user's function for as long as it lives. Outside such a call, an error that
/// means "unsupported" is simply returned. Inside one, it shows that the function has misused MPI,
/// so it is treated like any other error.
class UserFunctionCall {
 public:
  UserFunctionCall();
  UserFunctionCall(const UserFunctionCall&) = delete;
  UserFunctionCall& operator=(const UserFunctionCall&) = delete;
  ~UserFunctionCall();

  /// The last error that MPI handed back to a function that had asked for MPI_ERRORS_RETURN.
  std::optional<int> returned_error{};
};

}  // namespace lockstep::mpi
