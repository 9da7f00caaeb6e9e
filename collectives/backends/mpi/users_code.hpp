#pragma once

#include <dlfcn.h>

// Tells the user's code from that of MPI, of the C library and of Lockstep, which all share the
// process and call the same functions.

namespace lockstep::mpi {

/// Counts the library that holds this address as the user's. Call it before any other thread may
/// ask.
void add_users_code(const void* address);
/// It is quick, and allocates no memory.
bool is_users_code(const void* address);

/// Finds the definition that one of our own wrappers hides: a library's, or that of a preloaded
/// tool.
template <class Pointer>
Pointer unwrapped(const char* name) {
  return reinterpret_cast<Pointer>(::dlsym(RTLD_NEXT, name));
}

}  // namespace lockstep::mpi

/// Gives that definition of a function, which is looked up only once.
#define LOCKSTEP_UNWRAPPED(NAME)                                                   \
  ([] {                                                                            \
    static const auto hidden = lockstep::mpi::unwrapped<decltype(&(NAME))>(#NAME); \
    return hidden;                                                                 \
  }())
