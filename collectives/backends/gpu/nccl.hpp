#pragma once

#include "collectives/backends/gpu/stream_communicator.hpp"
#include "collectives/core/transport.hpp"
#include "collectives/schedules/executor.hpp"

namespace lockstep::gpu {

inline Capabilities nccl_schedule_capabilities(const Algorithm& algorithm) {
  Capabilities capabilities = schedule_capabilities(algorithm, false);
  capabilities.on_gpu = true;
  capabilities.registers = true;
  return capabilities;
}

/// An NCCL library that is loaded at run time, and the targets that run on one of its
/// communicators.
class Nccl {
 public:
  virtual ~Nccl() = default;

  /// Returns text such as "NCCL 2.28.9".
  virtual std::string version() const = 0;
  /// Returns the capabilities of the target that `collectives` gives.
  virtual Capabilities capabilities() const = 0;

  /// Creates the communicator. All ranks must call it before any of the functions below. `context`
  /// must outlive this object.
  virtual void connect(GpuRankContext& context, bool blocking) = 0;
  /// Returns the library's own collectives, or the user's function if one was named. This and
  /// `schedule` first try the links, so all ranks must call them. They throw EnvironmentError.
  virtual std::unique_ptr<Communicator> collectives() = 0;
  virtual std::unique_ptr<Communicator> schedule(const Algorithm& algorithm) = 0;
  /// Returns a transport whose exchanges are only queued on the stream.
  virtual std::unique_ptr<Transport> transport() = 0;
};

/// Loads the library at `path`, or the system's NCCL if `path` is empty. `function` may name a
/// function in that library with ncclAllReduce's signature. Throws UsageError for a wrong path or
/// name, and EnvironmentError if the system has no NCCL.
std::unique_ptr<Nccl> load_nccl(const std::string& path = "", const std::string& function = "");

}  // namespace lockstep::gpu
