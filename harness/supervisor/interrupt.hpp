#pragma once

#include <stdexcept>

namespace lockstep {

class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(int number) : std::runtime_error("interrupted"), signal(number) {}
  int signal;
};

/// From now on, SIGINT, SIGTERM and SIGHUP make the next wait throw Interrupted, so that results
/// are saved and workers ended. A second signal ends the process at once.
void catch_interrupts();
void throw_if_interrupted();

}  // namespace lockstep
