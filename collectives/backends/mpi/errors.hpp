#pragma once

#include <optional>

// What becomes of the errors that the MPI library raises.
namespace lockstep::mpi {

/// Makes an error that would abort a job end the case instead. Call it once MPI has started.
void catch_errors();

/// Marks a call of the user's function. Outside one, an error that means "unsupported" is simply
/// returned. Inside, it is the function that has misused MPI, so no error is excused.
class UsersCall {
 public:
  UsersCall();
  UsersCall(const UsersCall&) = delete;
  UsersCall& operator=(const UsersCall&) = delete;
  ~UsersCall();

  /// The last error that MPI handed back to a function that had asked for MPI_ERRORS_RETURN.
  std::optional<int> returned_error{};
};

}  // namespace lockstep::mpi
