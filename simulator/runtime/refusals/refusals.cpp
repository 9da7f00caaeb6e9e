// Every function of one of CUDA's libraries, as one that refuses by name. They are weak, so that
// those that are modelled take their places.

#include "simulator/runtime/for_driver.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
#define LOCKSTEP_FUNCTION(name) \
  extern "C" [[gnu::weak]] int name() { return lockstep::sim::refuse_function(#name); }

#include LOCKSTEP_FUNCTIONS
// NOLINTEND(bugprone-reserved-identifier)
