#pragma once

#include "collectives/backends/gpu/queued.hpp"
#include "collectives/core/transport.hpp"
#include "collectives/schedules/executor.hpp"

namespace lockstep::gpu {

inline Capabilities nccl_schedule_capabilities(const Algorithm& algorithm) {
  Capabilities capabilities = schedule_capabilities(algorithm, false);
  capabilities.on_gpu = true;
  return capabilities;
}

/// An NCCL, loaded on demand, and the targets on one communicator of it.
class Nccl {
 public:
  virtual ~Nccl() = default;

  /// "NCCL 2.28.9"
  virtual std::string version() const = 0;
  /// Of `collectives`.
  virtual Capabilities capabilities() const = 0;

  /// Collective, and needed for all below. The seat must outlive this.
  virtual void connect(GpuRankContext& context, bool blocking) = 0;
  /// The library's own, or the user's function.
  virtual std::unique_ptr<Communicator> collectives() = 0;
  virtual std::unique_ptr<Communicator> schedule(const Algorithm& algorithm) = 0;
  /// It only queues its transfers.
  virtual std::unique_ptr<Transport> transport() = 0;
};

/// The system's, if `path` is empty. `function` may name one with ncclAllReduce's signature there.
/// Throws UsageError for a wrong path or name, and EnvironmentError if the system has none.
std::unique_ptr<Nccl> load_nccl(const std::string& path = "", const std::string& function = "");

}  // namespace lockstep::gpu
