#pragma once

#include <thread>

#include "simulator/runtime/control.hpp"
#include "simulator/server/channel.hpp"

// The two ways to reach a server. Each returns a connected socket.
namespace lockstep::sim {

/// Rank 0 starts the program, and the others wait for it to listen.
File connect_to_shared_server(const Membership& membership);

/// Serves this process alone, on `thread`. When the socket closes, the thread prints the machine's
/// races to stderr, and ends.
File connect_to_own_server(int gpus, std::thread& thread);

void print_incident(const Incident& incident);

}  // namespace lockstep::sim
