#pragma once

#include <chrono>

#include "simulator/server/channel.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {

/// The program lockstep-simulator finds its listening socket here.
constexpr int listener_descriptor = 3;

struct Service {
  int gpus = 0;
  int hosts = 0;
  std::chrono::milliseconds grace{};  ///< See `Membership::grace`.
  File listener{};
  File connected{};  ///< A rank's connection that needs no listener.
};

/// Serves one machine to its ranks, until all that have come have gone. Returns what the machine
/// has found that no rank has asked for.
Report serve(Service service);

}  // namespace lockstep::sim
