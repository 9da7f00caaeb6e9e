#pragma once

#include "collectives/backends/gpu/nccl_session.hpp"

namespace lockstep::gpu {

/// Memory from NCCL's allocator that is registered with a communicator. It is kept between uses,
/// and grows when it has to.
class RegisteredBuffer {
 public:
  /// Both arguments must outlive this object.
  RegisteredBuffer(const NcclApi& api, NcclSession& session);
  RegisteredBuffer(const RegisteredBuffer&) = delete;
  RegisteredBuffer& operator=(const RegisteredBuffer&) = delete;
  ~RegisteredBuffer() { release(); }

  /// Returns why the library cannot register memory in this way, or null if it can.
  const char* why_not(Registration registration) const;
  /// All ranks must make the same calls, while their streams are idle. The contents may be lost.
  /// Throws EnvironmentError if NCCL fails.
  Bytes at_least(std::size_t bytes, Registration registration);

 private:
  void release();

  NcclSession& session_;
  // These are spelt out, because older headers lack them. Each is null if the library does too.
  ncclResult_t (*allocate_)(void**, std::size_t) = nullptr;
  ncclResult_t (*free_)(void*) = nullptr;
  ncclResult_t (*register_)(ncclComm_t, void*, std::size_t, void**) = nullptr;
  ncclResult_t (*deregister_)(ncclComm_t, void*) = nullptr;
  ncclResult_t (*register_window_)(ncclComm_t, void*, std::size_t, void**, int) = nullptr;
  ncclResult_t (*deregister_window_)(ncclComm_t, void*) = nullptr;

  Bytes memory_;
  Registration registration_ = Registration::none;
  void* handle_ = nullptr;
  std::size_t generation_ = 0;  ///< That of the communicator to which the handle belongs.
};

}  // namespace lockstep::gpu
