#pragma once

#include <unistd.h>

#include <array>
#include <string>

namespace lockstep {

/// Returns this machine's host name, or an empty string if it has none.
inline std::string host_name() {
  std::array<char, 200> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace lockstep
