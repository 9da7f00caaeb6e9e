#pragma once

#include <memory>

#include "collectives/core/activity.hpp"
#include "collectives/core/transport.hpp"

namespace lockstep {

/// Links the threads of one process. It buffers nothing: a receiver copies straight from the
/// sender's memory, so a schedule that needs buffering deadlocks here at every size.
class ThreadFabric {
 public:
  explicit ThreadFabric(int world);
  ~ThreadFabric();

  /// The fabric and the activity must outlive the transport.
  std::unique_ptr<Transport> connect(int rank, Activity& activity);

 private:
  struct Inbox;
  class Link;

  int world_;
  std::unique_ptr<Inbox[]> inboxes_;
};

}  // namespace lockstep
