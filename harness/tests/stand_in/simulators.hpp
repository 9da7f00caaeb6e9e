#pragma once

#include <dlfcn.h>

/// Returns the simulator's function, in front of which the stand-in's worker has put its own.
template <class Function>
Function* simulators(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}
