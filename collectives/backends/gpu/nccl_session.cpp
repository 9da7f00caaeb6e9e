#include "collectives/backends/gpu/nccl_session.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "collectives/backends/gpu/nccl_files.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep::gpu {
namespace {

constexpr const char* link_trial = "NCCL's first exchange between the ranks";

/// Loads the system's NCCL. Its symbols are made global, so that a user's library that was not
/// linked with NCCL can find them.
void* system_nccl() {
  std::string reason;
  const auto load = [&](const std::string& name) {
    void* handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (handle == nullptr && reason.empty()) reason = ::dlerror();
    return handle;
  };
  for (const char* name : {"libnccl.so.2", LOCKSTEP_NCCL_FOLDER "/libnccl.so.2"}) {
    if (void* handle = load(name)) return handle;
  }
  const char* path = std::getenv("PATH");
  for (const std::string& file : nccl_files_from_pip(path != nullptr ? path : "")) {
    if (void* handle = load(file)) return handle;
  }
  throw EnvironmentError("no NCCL: " + reason + "; add its folder to LD_LIBRARY_PATH");
}

/// Loads the user's library. It is tried on its own first, because the system's NCCL, once loaded,
/// would replace the one that the library is linked with.
SharedLibrary users_library(const std::string& path) {
  try {
    return SharedLibrary(path);
  } catch (const UsageError& error) {
    if (std::string_view(error.what()).find("nccl") == std::string::npos) throw;
  }
  system_nccl();
  return SharedLibrary(path);
}

}  // namespace

NcclApi::NcclApi(const std::string& path, const std::string& function) {
  const auto users = path.empty() ? std::nullopt : std::optional(users_library(path));
  const bool has_nccl = users && users->find("ncclGetUniqueId") != nullptr;
  if (users && !has_nccl && function.empty()) {
    throw UsageError(
        fmt::format("'{0}' is no NCCL; for a function in it, write nccl:{0}:SYMBOL", path));
  }
  void* own = function.empty() ? nullptr : users->function(function);
  void* system = has_nccl ? nullptr : system_nccl();
  find_ = [=](const char* name) { return has_nccl ? users->find(name) : ::dlsym(system, name); };
  decltype(&ncclGetVersion) get_version = nullptr;
  bind(get_version, "ncclGetVersion");
  get_version(&version);
  bind(get_unique_id, "ncclGetUniqueId");
  bind(init_rank, "ncclCommInitRankConfig");
  bind(async_error, "ncclCommGetAsyncError");
  bind(abort, "ncclCommAbort");
  bind(error_string, "ncclGetErrorString");
  bind(last_error, "ncclGetLastError");
  bind(group_start, "ncclGroupStart");
  bind(group_end, "ncclGroupEnd");
  bind(send, "ncclSend");
  bind(receive, "ncclRecv");
  bind(all_reduce, "ncclAllReduce");
  tested_all_reduce = own != nullptr ? reinterpret_cast<decltype(all_reduce)>(own) : all_reduce;
}

void* NcclApi::require(const char* name) const {
  if (void* address = find_(name)) return address;
  throw EnvironmentError(fmt::format("this NCCL lacks {}; Lockstep needs 2.14 or later", name));
}

NcclSession::NcclSession(const NcclApi& api, GpuRankContext& context, bool blocking)
    : api_(api), context_(context), blocking_(blocking) {
  // This variable would override the choice. It is made empty rather than removed, because NCCL
  // fills in missing variables from its configuration files.
  ::setenv("NCCL_COMM_BLOCKING", "", 1);
  connect();
}

void NcclSession::connect() {
  const Activity::Inside inside(context_.who.activity, "NCCL's start-up", 2 * seconds_to_set_up);
  ncclUniqueId id{};
  ncclResult_t result = context_.who.rank == 0 ? api_.get_unique_id(&id) : ncclSuccess;
  if (result == ncclSuccess) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking_ ? 1 : 0;
    result = await_result(api_.init_rank(&comm_, context_.who.world, context_.gather(id)[0],
                                         context_.who.rank, &config));
  }
  if (result != ncclSuccess) throw EnvironmentError(fail("NCCL's start-up", result).error);
  ++generation_;
  // This is a barrier, so that no rank's deadline starts while another is still connecting.
  context_.gather(result);
}

void NcclSession::try_transfers(int distance) {
  const int rank = context_.who.rank;
  const int world = context_.who.world;
  if (world == 1) return;
  const Activity::Inside inside(context_.who.activity, link_trial, 2 * seconds_to_set_up);
  const Bytes bytes = trial_memory_.at_least(static_cast<std::size_t>(world), context_.stream);
  cudaStream_t stream = context_.stream.get();
  ncclResult_t result = api_.group_start();
  for (int peer = 0; peer < world; ++peer) {
    if (peer == rank ||
        std::min(wrapped(peer - rank, world), wrapped(rank - peer, world)) > distance)
      continue;
    result =
        first_failure(result, api_.send(bytes.data() + rank, 1, ncclUint8, peer, comm_, stream));
    result =
        first_failure(result, api_.receive(bytes.data() + peer, 1, ncclUint8, peer, comm_, stream));
  }
  finish_trial(await_result(first_failure(result, api_.group_end())));
}

void NcclSession::try_all_reduce() {
  if (context_.who.world == 1) return;
  const Activity::Inside inside(context_.who.activity, link_trial, 2 * seconds_to_set_up);
  std::byte* value = trial_memory_.at_least(sizeof(float), context_.stream).data();
  const ncclResult_t result = await_result(
      api_.all_reduce(value, value, 1, ncclFloat32, ncclSum, comm_, context_.stream.get()));
  if (result != ncclInvalidUsage) return finish_trial(result);
  // An algorithm that the environment forces may have no all-reduce, which the target may not need.
  abort();
  connect();
}

void NcclSession::finish_trial(ncclResult_t queued) {
  ncclResult_t result = queued;
  cudaError_t state = cudaErrorNotReady;
  for (const Stopwatch watch; result == ncclSuccess && state == cudaErrorNotReady;
       std::this_thread::yield()) {
    state = cudaStreamQuery(context_.stream.get());
    api_.async_error(comm_, &result);
    if (result == ncclSuccess && watch.seconds() > seconds_to_set_up) result = ncclInProgress;
  }
  if (result != ncclSuccess) throw EnvironmentError(fail(link_trial, result).error);
  check(state, "run NCCL's first exchange between the ranks");
  context_.gather(result);
}

void NcclSession::require(const char* call, ncclResult_t result) {
  result = await_result(result);
  if (result != ncclSuccess) throw EnvironmentError(fail(call, result).error);
}

ncclResult_t NcclSession::await_result(ncclResult_t result) {
  if (result != ncclInProgress && (result != ncclSuccess || blocking_)) return result;
  const Activity::Inside inside(context_.who.activity, "NCCL, connecting", seconds_to_set_up + 10);
  for (const Stopwatch watch;; std::this_thread::yield()) {
    if (const ncclResult_t asked = api_.async_error(comm_, &result); asked != ncclSuccess)
      return asked;
    if (result != ncclInProgress || watch.seconds() > seconds_to_set_up) return result;
  }
}

Completion NcclSession::async_failure() {
  ncclResult_t result = ncclSuccess;
  if (comm_ != nullptr) api_.async_error(comm_, &result);
  return result == ncclSuccess || result == ncclInProgress ? Completion{}
                                                           : fail("the communicator", result);
}

Completion NcclSession::fail(const char* call, ncclResult_t result) {
  const std::string detail = api_.last_error(comm_);
  abort();
  if (result == ncclInProgress) {
    return {.status = Completion::Status::timed_out,
            .error = fmt::format("was still in {} after {} s", call, seconds_to_set_up)};
  }
  return {.status = Completion::Status::failed,
          .error = fmt::format("{} failed: {}{}{}", call, api_.error_string(result),
                               detail.empty() ? "" : "; ", detail),
          .error_kind = api_.error_string(result)};
}

void NcclSession::abort() {
  if (comm_ != nullptr) api_.abort(std::exchange(comm_, nullptr));
}

}  // namespace lockstep::gpu
