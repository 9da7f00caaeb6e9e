// The stand-in's communicators, their errors, and the memory that is registered with them.

#include <fstream>
#include <mutex>
#include <random>

#include "collectives/tests/nccl_stand_in/stand_in.hpp"

namespace stand_in {
namespace {

std::mutex error_mutex;
std::string last_error;
std::set<void*> own_allocations;

ncclResult_t add_registration(ncclComm* comm, void* start, std::size_t bytes, bool symmetric) {
  if (!is_usable(comm)) return ncclInvalidArgument;
  if (symmetric && !own_allocations.contains(start))
    return reject(ncclUnhandledCudaError, "a window needs memory from ncclMemAlloc");
  comm->registered[start] = {{bytes_at(start), bytes}, symmetric};
  return ncclSuccess;
}

std::set<ncclComm*> live_communicators;

}  // namespace

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int version() {
  // By default it has every feature, and cannot be taken for a real release.
  return setting("STAND_IN_VERSION").empty() ? 990000 : std::stoi(setting("STAND_IN_VERSION"));
}

void exists_since(int release) {
  if (version() < release) std::abort();
}

void note(const ncclComm& comm, const std::string& line) {
  static const std::string file = setting("STAND_IN_LOG");
  if (comm.rank == 0 && !file.empty()) std::ofstream(file, std::ios::app) << line << '\n';
}

ncclResult_t reject(ncclResult_t result, std::string why) {
  const std::scoped_lock lock(error_mutex);
  last_error = std::move(why);
  return result;
}

bool is_usable(const ncclComm* comm) {
  return comm != nullptr && !comm->aborted && comm->state == ncclSuccess;
}

ncclResult_t defer(ncclComm* comm, std::function<ncclResult_t()> work) {
  if (comm->blocking) {
    // An asynchronous error may already have been set by the work that has just been queued.
    const ncclResult_t result = work();
    return result == ncclSuccess ? result : comm->state = result;
  }
  comm->deferred = std::move(work);
  comm->polls_left = 2;
  return comm->state = ncclInProgress;
}

}  // namespace stand_in

using namespace stand_in;

ncclResult_t ncclGetVersion(int* code) {
  *code = version();
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError    ? "remote error"
         : result == ncclInvalidUsage ? "invalid usage"
                                      : "error";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  thread_local std::string copy;
  const std::scoped_lock lock(error_mutex);
  return (copy = last_error).c_str();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  ("stand-in-" + std::to_string(std::random_device()())).copy(id->internal, 64);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int world, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  // The variable overrides what the caller has asked for.
  const std::string forced = setting("NCCL_COMM_BLOCKING");
  const bool blocking = forced.empty() ? config == nullptr || config->blocking != 0 : forced != "0";
  ncclComm* comm = *made = new ncclComm{rank, world, blocking};
  live_communicators.insert(comm);
  note(*comm, blocking ? "start blocking" : "start non-blocking");
  return defer(comm, [=] { return join(*comm, id); });
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int world, ncclUniqueId id, int rank) {
  return ncclCommInitRankConfig(made, world, id, rank, nullptr);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->aborted) std::abort();
  if (comm->state == ncclInProgress && --comm->polls_left == 0) {
    comm->state = ncclSuccess;
    if (const ncclResult_t result = comm->deferred(); result != ncclSuccess) comm->state = result;
  }
  *state = comm->state;
  return ncclSuccess;
}

// The communicator is not deleted, because steps on a stream may still refer to it.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->aborted = true;
  live_communicators.erase(comm);
  return ncclSuccess;
}

ncclResult_t ncclMemAlloc(void** start, size_t bytes) {
  exists_since(21900);
  if (cudaMalloc(start, bytes) != cudaSuccess) return ncclUnhandledCudaError;
  own_allocations.insert(*start);
  return ncclSuccess;
}

// NCCL would go on using memory that is freed while it is registered.
ncclResult_t ncclMemFree(void* start) {
  for (const ncclComm* comm : live_communicators) {
    if (comm->registered.contains(start)) std::abort();
  }
  if (own_allocations.erase(start) == 0) std::abort();
  return cudaFree(start) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void* start, size_t bytes, void** handle) {
  exists_since(21900);
  *handle = start;
  return add_registration(comm, start, bytes, false);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  if (comm->aborted || comm->registered.erase(handle) == 0) std::abort();
  return ncclSuccess;
}

#if NCCL_VERSION_CODE >= 22700
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* start, size_t bytes,
                                    ncclWindow_t* window, int flags) {
  exists_since(22700);
  *window = static_cast<ncclWindow_t>(start);
  return add_registration(comm, start, bytes, flags == NCCL_WIN_COLL_SYMMETRIC);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) {
  return ncclCommDeregister(comm, window);
}
#endif
