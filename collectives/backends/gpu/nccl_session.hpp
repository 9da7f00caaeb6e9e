#pragma once

#include <nccl.h>

#include <functional>

#include "collectives/backends/gpu/rank_context.hpp"
#include "collectives/core/communicator.hpp"

namespace lockstep::gpu {

/// Returns the result of two calls that were made in this order.
inline ncclResult_t first_failure(ncclResult_t first, ncclResult_t second) {
  const bool first_failed = first != ncclSuccess && first != ncclInProgress;
  return first_failed || second == ncclSuccess ? first : second;
}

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

  /// Does the same for a function that came with a later release, such as 22800, or sets null.
  template <class Function>
  void bind_since(int release, Function& pointer, const char* name) const {
    pointer = reinterpret_cast<Function>(version >= release ? find_(name) : nullptr);
  }

  int version = 0;  ///< Such as 22809 for 2.28.9.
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
  decltype(&ncclAllReduce) all_reduce;
  /// This is the user's function if one was named, and `all_reduce` otherwise.
  decltype(&ncclAllReduce) tested_all_reduce;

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
  /// Awaits the result, and throws EnvironmentError unless it is a success.
  void require(const char* call, ncclResult_t result);
  /// Reports the communicator's asynchronous error, if it has one.
  Completion async_failure();
  /// Aborts the communicator, and returns a description of the failure.
  Completion fail(const char* call, ncclResult_t result);
  void abort();
  /// Creates a new communicator, for example after an abort. All ranks must call it.
  void connect();
  /// Counts the communicators that have been created.
  std::size_t generation() const { return generation_; }

  // NCCL uses no link until a call needs it. These two make such a call, so that a broken link is
  // not blamed on the target. All ranks must call them, and they throw EnvironmentError.

  /// Exchanges a byte with each rank that is at most `distance` places away round the ring.
  void try_transfers(int distance);
  /// Connects no sends or receives, and so cannot hide a mistake in how a target connects those.
  void try_all_reduce();

 private:
  void finish_trial(ncclResult_t queued);

  const NcclApi& api_;
  GpuRankContext& context_;
  bool blocking_;
  ncclComm_t comm_ = nullptr;
  std::size_t generation_ = 0;
  GrowingBuffer trial_memory_;
};

}  // namespace lockstep::gpu
