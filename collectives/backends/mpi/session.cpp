#include "collectives/backends/mpi/session.hpp"

#include <array>

#include "collectives/backends/mpi/errors.hpp"
#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {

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
  // MPI_THREAD_SERIALIZED is needed because a trainer reduces its buckets on a second thread.
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS ||
      level < MPI_THREAD_SERIALIZED) {
    throw EnvironmentError("MPI did not start with MPI_THREAD_SERIALIZED");
  }
  catch_errors();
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
