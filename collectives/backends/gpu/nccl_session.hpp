#pragma once

#include <nccl.h>

#include <functional>

#include "collectives/backends/gpu/rank_context.hpp"
#include "collectives/core/communicator.hpp"

namespace lockstep::gpu {

/// The functions of one NCCL library.
class NcclApi {
 public:
  /// As `load_nccl`.
  NcclApi(const std::string& path, const std::string& function);

  /// Points `pointer` at the library's function of that name. Throws EnvironmentError if the
  /// library has none.
  template <class Function>
  void bind(Function& pointer, const char* name) const {
    pointer = reinterpret_cast<Function>(require(name));
  }

  decltype(&ncclGetVersion) get_version;
  decltype(&ncclGetUniqueId) get_unique_id;
  decltype(&ncclCommInitRankConfig) init_rank;
  decltype(&ncclCommGetAsyncError) async_error;
  decltype(&ncclCommAbort) abort;
  decltype(&ncclGetErrorString) error_string;
  decltype(&ncclGetLastError) last_error;
  decltype(&ncclGroupStart) group_start;
  decltype(&ncclGroupEnd) group_end;
  decltype(&ncclSend) send;
  decltype(&ncclRecv) receive;
  decltype(&ncclAllReduce) all_reduce;  ///< Or the user's function.

 private:
  void* require(const char* name) const;

  std::function<void*(const char*)> find_;
};

/// One rank's communicator.
class NcclSession {
 public:
  /// Collective. Throws EnvironmentError.
  NcclSession(const NcclApi& api, GpuRankContext& context, bool blocking);
  NcclSession(const NcclSession&) = delete;
  NcclSession& operator=(const NcclSession&) = delete;
  ~NcclSession() { abort(); }

  /// Null once it is aborted.
  ncclComm_t get() const { return comm_; }
  /// Takes a call's result, and waits while it is in progress: until then nothing is on the stream.
  ncclResult_t settle(ncclResult_t result);
  /// An error that arose apart from any call.
  Completion trouble();
  /// Aborts, and says what went wrong.
  Completion fail(const char* call, ncclResult_t result);
  void abort();
  /// Collective: a new communicator, after an abort.
  void connect();

 private:
  const NcclApi& api_;
  GpuRankContext& context_;
  bool blocking_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace lockstep::gpu
