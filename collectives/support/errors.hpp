#pragma once

#include <stdexcept>

namespace lockstep {

/// Bad usage or bad input. The message names the cause and the mend.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The machine could not do what was asked. It is never blamed on a target.
class EnvironmentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lockstep
