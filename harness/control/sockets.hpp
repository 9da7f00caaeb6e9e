#pragma once

#include "collectives/support/files.hpp"

// Control sockets. An address is "@NAME", for an abstract Unix socket, which leaves no file behind;
// or "HOST:PORT".
namespace lockstep {

struct Listener {
  Descriptor socket;
  std::string address;

  /// Empty if nobody waits. A Unix socket takes only the same user.
  Descriptor accept() const;
};

/// The host may have no port, for any that is free. Throws UsageError if it is not this machine's.
Listener listen_at(const std::string& address);
/// Throws EnvironmentError.
Descriptor connect_to(const std::string& address);

}  // namespace lockstep
