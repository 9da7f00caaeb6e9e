#pragma once

#include <nccl.h>

#include <functional>

#include "collectives/backends/gpu/rank_context.hpp"
#include "collectives/core/communicator.hpp"

namespace lockstep::gpu {

/// The functions of one NCCL library.
class NcclApi {
 public:
  /// The arguments are those of `load_nccl`.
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
  decltype(&ncclAllReduce) all_reduce;  ///< This is the user's function, if one was named.

 private:
  void* require(const char* name) const;

  std::function<void*(const char*)> find_;
};

/// Owns one rank's NCCL communicator.
class NcclSession {
 public:
  /// All ranks must construct their sessions together. Throws EnvironmentError if NCCL fails.
  NcclSession(const NcclApi& api, GpuRankContext& context, bool blocking);
  NcclSession(const NcclSession&) = delete;
  NcclSession& operator=(const NcclSession&) = delete;
  ~NcclSession() { abort(); }

  /// Returns null once the communicator has been aborted.
  ncclComm_t get() const { return comm_; }
  /// Takes the result of an NCCL call, waits while the call is in progress, and returns its final
  /// result. Until then a non-blocking communicator has queued nothing on the stream.
  ncclResult_t await_result(ncclResult_t result);
  /// Reports the communicator's asynchronous error, if it has one.
  Completion async_failure();
  /// Aborts the communicator, and returns a description of the failure.
  Completion fail(const char* call, ncclResult_t result);
  void abort();
  /// Creates a new communicator, for example after an abort. All ranks must call it.
  void connect();

 private:
  const NcclApi& api_;
  GpuRankContext& context_;
  bool blocking_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace lockstep::gpu
