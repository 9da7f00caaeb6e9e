#pragma once

#include <functional>
#include <memory>
#include <string>

#include "collectives/core/communicator.hpp"

struct lockstep_target;

namespace lockstep {

/// Takes this rank's bytes and returns all ranks', in rank order.
using BootstrapGather = std::function<std::string(std::string)>;

/// One target of a plug-in written against lockstep/plugin.h.
class Plugin {
 public:
  /// `name` may be empty if the library has a single target.
  Plugin(const std::string& path, const std::string& name);

  const Capabilities& capabilities() const { return capabilities_; }

  /// The plug-in's `create` runs inside the first operation, so that a hang or a crash in it is a
  /// finding like any other. On device memory, operations are only queued on `stream`.
  std::unique_ptr<Communicator> connect(int rank, int world, BootstrapGather gather,
                                        void* stream = nullptr) const;

 private:
  const lockstep_target* target_;
  Capabilities capabilities_;
};

}  // namespace lockstep
