#include "collectives/backends/mpi/errors.hpp"

#include <fmt/core.h>

#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {
namespace {

// These are global because MPI passes no user data to an error handler.
UserFunctionCall* user_function_call = nullptr;
MPI_Errhandler fatal_handler = MPI_ERRHANDLER_NULL;
MPI_Errhandler returning_handler = MPI_ERRHANDLER_NULL;

void on_fatal_error(MPI_Comm* /*comm*/, int* code, ...) {
  if (user_function_call == nullptr && means_unsupported(*code)) return;
  const char* call = layer().activity().call();
  layer().give_up(
      fmt::format("got an error from {}: {}", call ? call : "an MPI call", error_text(*code)),
      error_class_text(*code));
}

void on_returned_error(MPI_Comm* /*comm*/, int* code, ...) {
  if (user_function_call != nullptr) user_function_call->returned_error = *code;
  // A send is counted when it starts, so the counts are wrong if it then fails.
  layer().mark_unseen_messages();
}

}  // namespace

void catch_errors() {
  PMPI_Comm_create_errhandler(on_fatal_error, &fatal_handler);
  PMPI_Comm_create_errhandler(on_returned_error, &returning_handler);
  PMPI_Comm_set_errhandler(MPI_COMM_WORLD, fatal_handler);
  PMPI_Comm_set_errhandler(MPI_COMM_SELF, fatal_handler);
}

UserFunctionCall::UserFunctionCall() { user_function_call = this; }
UserFunctionCall::~UserFunctionCall() { user_function_call = nullptr; }

}  // namespace lockstep::mpi

using namespace lockstep::mpi;

extern "C" {

int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) {
  if (user_function_call != nullptr && handler == MPI_ERRORS_ARE_FATAL) handler = fatal_handler;
  if (user_function_call != nullptr && handler == MPI_ERRORS_RETURN) handler = returning_handler;
  return PMPI_Comm_set_errhandler(comm, handler);
}

int MPI_Abort(MPI_Comm comm, int code) {
  if (user_function_call != nullptr) {
    layer().give_up(fmt::format("called MPI_Abort with code {}", code),
                    fmt::format("MPI_Abort({})", code));
  }
  return PMPI_Abort(comm, code);
}

}  // extern "C"
