#pragma once

#include "collectives/support/files.hpp"

// The sockets between the supervisor and its workers. An address is either "HOST:PORT", or "@NAME"
// for an abstract Unix socket, which leaves no file behind.
namespace lockstep {

struct Listener {
  Descriptor socket;
  std::string address;

  /// Returns an empty descriptor if no connection is waiting. A Unix socket accepts only processes
  /// of the same user.
  Descriptor accept() const;
};

/// Without a port in the address, any free port is used. Throws UsageError if the host is not this
/// machine.
Listener listen_at(const std::string& address);
/// Throws EnvironmentError if the supervisor cannot be reached.
Descriptor connect_to(const std::string& address);

}  // namespace lockstep
