#include "collectives/backends/mpi/pretended_nodes.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <numeric>
#include <set>

#include <fmt/core.h>

#include "collectives/backends/mpi/holdings.hpp"
#include "collectives/backends/mpi/layer.hpp"
#include "collectives/backends/mpi/users_code.hpp"

namespace lockstep::mpi {
namespace {

// These are global because MPI's functions are. The list is never destroyed, since code may ask at
// exit, and it is empty unless nodes are pretended.
std::vector<int>& node_of_rank = *new std::vector<int>;
std::atomic<bool> asked_for_nodes = false;

int node_of(int world_rank) { return node_of_rank.at(static_cast<std::size_t>(world_rank)); }
int own_node() { return node_of(Comm().rank()); }

/// Notes the question, and overwrites `name` if there is a pretended answer.
void answer_with_name(char* name, std::size_t room) {
  asked_for_nodes = true;
  if (node_of_rank.empty() || room == 0) return;
  *fmt::format_to_n(name, room - 1, "{}", node_name(own_node())).out = '\0';
}

/// The MPI library asks the system for the host's name too, and must get the real one.
bool is_users_question(const void* caller) {
  if (!is_users_code(caller)) return false;
  int started = 0;
  int ended = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

bool lies_within_a_node([[maybe_unused]] int split_type) {
#ifdef OPEN_MPI
  return split_type != OMPI_COMM_TYPE_CLUSTER && split_type != OMPI_COMM_TYPE_CU;
#else
  return true;
#endif
}

/// Splits by the real hardware, and then by the pretended nodes.
int split_by_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  asked_for_nodes = true;
  const Activity::Inside inside(layer().activity(), "MPI_Comm_split_type");
  int code = LOCKSTEP_UNWRAPPED(PMPI_Comm_split_type)(comm, type, key, info, part);
  if (code != MPI_SUCCESS || *part == MPI_COMM_NULL || node_of_rank.empty() ||
      !lies_within_a_node(type))
    return code;
  MPI_Comm real = *part;
  code = PMPI_Comm_split(real, own_node(), key, part);
  PMPI_Comm_free(&real);
  return code;
}

}  // namespace

void pretend_nodes(const Nodes& nodes) { node_of_rank = nodes.of_ranks(); }

void pretend_launcher_variables() {
  if (node_of_rank.empty()) return;
  const auto ranks_before =
      std::count(node_of_rank.begin(), node_of_rank.begin() + Comm().rank(), own_node());
  const auto set = [](std::initializer_list<const char*> names, std::ptrdiff_t value) {
    for (const char* name : names) {
      if (std::getenv(name) != nullptr) ::setenv(name, std::to_string(value).c_str(), 1);
    }
  };
  set({"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID"}, ranks_before);
  set({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"},
      std::ranges::count(node_of_rank, own_node()));
}

void require_launched_nodes() {
  MPI_Comm node = MPI_COMM_NULL;
  LOCKSTEP_UNWRAPPED(PMPI_Comm_split_type)
  (MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  const bool is_as_pretended =
      !spans_pretended_nodes(node) && std::ssize(ranks_within(MPI_COMM_WORLD, node)) ==
                                          std::ranges::count(node_of_rank, own_node());
  PMPI_Comm_free(&node);
  if (!is_as_pretended)
    throw EnvironmentError("the launcher of " + library_version() +
                           " does not lay its ranks out as --nodes asks");
}

bool has_asked_for_nodes() { return asked_for_nodes; }

bool spans_pretended_nodes(MPI_Comm comm) {
  if (node_of_rank.empty() || comm == MPI_COMM_NULL) return false;
  const std::vector<int> members = ranks_within(MPI_COMM_WORLD, comm);
  return std::ranges::any_of(members,
                             [](int rank) { return rank >= 0 && node_of(rank) != own_node(); });
}

}  // namespace lockstep::mpi

using namespace lockstep::mpi;

// An override calls the PMPI_ forms, so those are defined here too.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int PMPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  return split_by_type(comm, type, key, info, part);
}

[[gnu::noinline]] int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info,
                                          MPI_Comm* part) {
  const int code = split_by_type(comm, type, key, info, part);
  if (code == MPI_SUCCESS && *part != MPI_COMM_NULL)
    holdings().add(Resource::communicator, *part, __builtin_return_address(0));
  return code;
}

int PMPI_Get_processor_name(char* name, int* length) {
  const int code = LOCKSTEP_UNWRAPPED(PMPI_Get_processor_name)(name, length);
  if (code != MPI_SUCCESS) return code;
  answer_with_name(name, MPI_MAX_PROCESSOR_NAME);
  *length = static_cast<int>(std::strlen(name));
  return code;
}

int MPI_Get_processor_name(char* name, int* length) {
  return PMPI_Get_processor_name(name, length);
}

[[gnu::noinline]] int gethostname(char* name, std::size_t room) noexcept {
  const int result = LOCKSTEP_UNWRAPPED(gethostname)(name, room);
  if (is_users_question(__builtin_return_address(0))) answer_with_name(name, room);
  return result;
}

[[gnu::noinline]] int uname(utsname* system) noexcept {
  const int result = LOCKSTEP_UNWRAPPED(uname)(system);
  if (is_users_question(__builtin_return_address(0)))
    answer_with_name(system->nodename, sizeof system->nodename);
  return result;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
