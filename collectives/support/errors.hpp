#pragma once

#include <stdexcept>

namespace lockstep {

/// The user's command line or input is wrong. The message says what is wrong and how to fix it.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The machine could not do what was asked of it. Such an error is never blamed on a target.
class EnvironmentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lockstep
