#include "collectives/mpi/session.hpp"

#include <array>

#include <fmt/core.h>

#include "collectives/mpi/layer.hpp"

namespace lockstep::mpi {
namespace {

/// "Unsupported" goes back to the caller. Any other error would abort a user's job.
void on_error(MPI_Comm* /*comm*/, int* code, ...) {
  if (means_unsupported(*code)) return;
  const char* call = layer().activity().call();
  layer().give_up(
      fmt::format("got an error from {}: {}", call ? call : "an MPI call", error_text(*code)));
}

}  // namespace

std::string library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING + 1> text{};
  int length = 0;
  PMPI_Get_library_version(text.data(), &length);
  const std::string whole = text.data();
  std::vector<std::string> words =
      split(printable(whole.substr(0, whole.find_first_of(",\n"))), ' ');
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "Version:"; });
  return joined(words, " ");
}

Session::Session(Activity& activity, GiveUp give_up) {
  layer().attach(activity, std::move(give_up));
  int level = MPI_THREAD_SINGLE;
  // Serialised, because a trainer reduces its buckets on a second thread.
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS ||
      level < MPI_THREAD_SERIALIZED) {
    throw EnvironmentError("MPI did not start with MPI_THREAD_SERIALIZED");
  }
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_create_errhandler(on_error, &handler);
  PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  PMPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  PMPI_Errhandler_free(&handler);
  rank_ = Comm().rank();
  world_ = Comm().size();
}

void Session::try_all_links() const {
  for (int distance = 1; distance < world_; ++distance) {
    char token = 0;
    PMPI_Sendrecv_replace(&token, 1, MPI_CHAR, wrapped(rank_ + distance, world_), 0,
                          wrapped(rank_ - distance, world_), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

Session::~Session() { MPI_Finalize(); }

}  // namespace lockstep::mpi
