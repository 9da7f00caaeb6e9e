// MPICH spins while it waits, and has no setting to stop that. With more ranks than cores, each
// message then costs a whole time slice, which makes a check some 500 times slower. Its UCX device
// polls through this one function, so replacing the function lets the wait yield the core.

#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>

#include <cstdlib>

#ifndef OPEN_MPI
extern "C" unsigned ucp_worker_progress(void* worker) {
  static const auto progress =
      reinterpret_cast<unsigned (*)(void*)>(dlsym(RTLD_NEXT, "ucp_worker_progress"));
  static const bool spins = std::getenv("LOCKSTEP_SPIN") != nullptr;  // Set for benchmarks.
  const unsigned events = progress(worker);
  if (events == 0 && !spins) sched_yield();
  return events;
}
#endif
