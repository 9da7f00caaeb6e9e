#pragma once

#include <cstdlib>

namespace lockstep {

/// Returns an environment variable's value, or null if it is unset or empty. CI systems set a
/// variable to the empty string when they have no value for it.
inline const char* nonempty_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : nullptr;
}

}  // namespace lockstep
