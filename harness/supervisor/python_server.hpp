#pragma once

#include "harness/supervisor/keeper.hpp"

namespace lockstep {

/// A process of the user's Python that has imported PyTorch, and forks a rank for each worker that
/// connects to it. It outlives the launches, so that the import is paid for only once.
class PythonServer {
 public:
  /// Returns once PyTorch is imported. Throws UsageError if the target's file or the interpreter
  /// that the user named does not exist, and EnvironmentError if there is no usable PyTorch.
  PythonServer(const Target& target, const LaunchOptions& options);

  const std::string& address() const { return address_; }

 private:
  void await_start(const std::string& python, double seconds);

  std::string address_;
  Keeper keeper_;
};

}  // namespace lockstep
