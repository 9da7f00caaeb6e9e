#include "collectives/backends/mpi/errors.hpp"

#include <fmt/core.h>

#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {
namespace {

// MPI passes nothing of ours to an error handler, so these are global.
UsersCall* users_call = nullptr;
MPI_Errhandler fatal_handler = MPI_ERRHANDLER_NULL;
MPI_Errhandler returning_handler = MPI_ERRHANDLER_NULL;

void on_fatal_error(MPI_Comm* /*comm*/, int* code, ...) {
  if (users_call == nullptr && means_unsupported(*code)) return;
  const char* call = layer().activity().call();
  layer().give_up(
      fmt::format("got an error from {}: {}", call ? call : "an MPI call", error_text(*code)),
      error_class_text(*code));
}

void on_returned_error(MPI_Comm* /*comm*/, int* code, ...) {
  if (users_call != nullptr) users_call->returned_error = *code;
  layer().lose_ledger();  // A send that has failed was counted as it began.
}

}  // namespace

void catch_errors() {
  PMPI_Comm_create_errhandler(on_fatal_error, &fatal_handler);
  PMPI_Comm_create_errhandler(on_returned_error, &returning_handler);
  PMPI_Comm_set_errhandler(MPI_COMM_WORLD, fatal_handler);
  PMPI_Comm_set_errhandler(MPI_COMM_SELF, fatal_handler);
}

UsersCall::UsersCall() { users_call = this; }
UsersCall::~UsersCall() { users_call = nullptr; }

}  // namespace lockstep::mpi

using namespace lockstep::mpi;

extern "C" {

int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) {
  if (users_call != nullptr && handler == MPI_ERRORS_ARE_FATAL) handler = fatal_handler;
  if (users_call != nullptr && handler == MPI_ERRORS_RETURN) handler = returning_handler;
  return PMPI_Comm_set_errhandler(comm, handler);
}

int MPI_Abort(MPI_Comm comm, int code) {
  if (users_call != nullptr) {
    layer().give_up(fmt::format("called MPI_Abort with code {}", code),
                    fmt::format("MPI_Abort({})", code));
  }
  return PMPI_Abort(comm, code);
}

}  // extern "C"
