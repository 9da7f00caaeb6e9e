#pragma once

#include <memory>
#include <span>

#include "collectives/core/capabilities.hpp"
#include "collectives/core/traffic.hpp"

namespace lockstep {

struct Send {
  int peer;
  ConstBytes data;
};

struct Receive {
  int peer;
  Bytes data;
};

/// One rank's point-to-point links. Messages between two ranks arrive in order.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int world() const = 0;

  /// Starts all the transfers and returns when all are complete. Adds what it sends to `sent`.
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives,
                        Traffic& sent) = 0;

  /// Works like `Communicator::split`, but returns null if the transport cannot be split.
  virtual std::unique_ptr<Transport> split(int /*colour*/, int /*key*/) { return nullptr; }
};

}  // namespace lockstep
