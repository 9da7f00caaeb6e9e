#include "collectives/backends/mpi/session.hpp"

#include <array>
#include <cstdlib>

#include "collectives/backends/mpi/errors.hpp"
#include "collectives/backends/mpi/layer.hpp"
#include "collectives/backends/mpi/pretended_nodes.hpp"
#include "collectives/backends/mpi/users_code.hpp"

namespace lockstep::mpi {
namespace {

/// Starts MPI, and returns the level of thread support that it has, or -1 if it failed.
int start_mpi(int wanted) {
  int level = -1;
  if (!is_overridden("MPI_Init") || is_overridden("MPI_Init_thread"))
    return MPI_Init_thread(nullptr, nullptr, wanted, &level) == MPI_SUCCESS ? level : -1;
  // The preloaded library sets itself up only in MPI_Init. Without that call it might leave all the
  // work to MPI, and pass untested. These variables give MPI_Init its level in Open MPI and MPICH.
  ::setenv("OMPI_MPI_THREAD_LEVEL", std::to_string(wanted).c_str(), 0);
  ::setenv("MPIR_CVAR_DEFAULT_THREAD_LEVEL",
           wanted == MPI_THREAD_MULTIPLE ? "MPI_THREAD_MULTIPLE" : "MPI_THREAD_SERIALIZED", 0);
  if (MPI_Init(nullptr, nullptr) == MPI_SUCCESS) PMPI_Query_thread(&level);
  return level;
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

Session::Session(Activity& activity, GiveUp give_up, const Nodes& pretended, bool many_threads) {
  layer().attach(activity, std::move(give_up));
  pretend_nodes(pretended);
  // A preloaded override is the user's code from the start.
  for (const char* function : {"MPI_Init", "MPI_Init_thread", "MPI_Allreduce", "MPI_Iallreduce"}) {
    if (is_overridden(function)) add_users_code(::dlsym(RTLD_NEXT, function));
  }
  // MPI_THREAD_SERIALIZED is needed because a trainer reduces its buckets on a second thread.
  const int level = many_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  if (start_mpi(level) < level) {
    throw EnvironmentError(many_threads ? "MPI did not start with MPI_THREAD_MULTIPLE"
                                        : "MPI did not start with MPI_THREAD_SERIALIZED");
  }
  pretend_launcher_variables();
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

Session::~Session() {
  const Activity::Inside inside(layer().activity(), "MPI_Finalize");
  MPI_Finalize();
}

}  // namespace lockstep::mpi
