// The point-to-point functions that MPI 4 added. The layer must see both ends of every message, or
// it would take one whose receive it missed for one that was never received.

#include <climits>

#include "collectives/backends/mpi/layer.hpp"

#if MPI_VERSION >= 4

namespace lockstep::mpi {
namespace {

/// Whether the counts fit in an int, so that a large-count call can be made through the ordinary
/// function, which the layer watches.
bool fits(MPI_Count count, MPI_Count other_count = 0) {
  if (std::max(count, other_count) <= INT_MAX && std::min(count, other_count) >= 0) return true;
  layer().mark_unseen_messages();
  return false;
}

int narrow(MPI_Count count) { return static_cast<int>(count); }

/// One request stands for both transfers, so their buffers are not held to the strict rules.
int track_nonblocking_exchange(const char* call, Envelope out, Envelope in,
                               const MPI_Request* handle, int code) {
  if (!layer().watching() || code != MPI_SUCCESS) return code;
  out.buffer = in.buffer = nullptr;
  if (out.peer != MPI_PROC_NULL) {
    Request send = layer().describe(call, Activity::Direction::sending, out);
    layer().open(send);
  }
  // MPICH leaves the source out of the status of such a request.
  if (in.peer == MPI_ANY_SOURCE) layer().stop_matching();
  layer().track(*handle, in.peer == MPI_PROC_NULL || in.peer == MPI_ANY_SOURCE
                             ? Request{.call = call}
                             : layer().describe(call, Activity::Direction::receiving, in));
  return code;
}

}  // namespace
}  // namespace lockstep::mpi

using namespace lockstep::mpi;

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define LOCKSTEP_LARGE_SEND(NAME)                                                              \
  int NAME##_c(const void* buf, MPI_Count n, MPI_Datatype t, int to, int tag, MPI_Comm comm) { \
    return fits(n) ? NAME(buf, narrow(n), t, to, tag, comm)                                    \
                   : P##NAME##_c(buf, n, t, to, tag, comm);                                    \
  }

// RESULT is MPI_Request or MPI_Status.
#define LOCKSTEP_LARGE(NAME, BUFFER, RESULT)                                              \
  int NAME##_c(BUFFER buf, MPI_Count n, MPI_Datatype t, int peer, int tag, MPI_Comm comm, \
               RESULT* result) {                                                          \
    return fits(n) ? NAME(buf, narrow(n), t, peer, tag, comm, result)                     \
                   : P##NAME##_c(buf, n, t, peer, tag, comm, result);                     \
  }

#define LOCKSTEP_LARGE_EXCHANGE(NAME, RESULT)                                                      \
  int NAME##_c(const void* out, MPI_Count n, MPI_Datatype t, int to, int tag, void* in,            \
               MPI_Count m, MPI_Datatype u, int from, int in_tag, MPI_Comm comm, RESULT* result) { \
    return fits(n, m)                                                                              \
               ? NAME(out, narrow(n), t, to, tag, in, narrow(m), u, from, in_tag, comm, result)    \
               : P##NAME##_c(out, n, t, to, tag, in, m, u, from, in_tag, comm, result);            \
  }                                                                                                \
  int NAME##_replace_c(void* buf, MPI_Count n, MPI_Datatype t, int to, int tag, int from,          \
                       int in_tag, MPI_Comm comm, RESULT* result) {                                \
    return fits(n) ? NAME##_replace(buf, narrow(n), t, to, tag, from, in_tag, comm, result)        \
                   : P##NAME##_replace_c(buf, n, t, to, tag, from, in_tag, comm, result);          \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

LOCKSTEP_LARGE_SEND(MPI_Send)
LOCKSTEP_LARGE_SEND(MPI_Rsend)
LOCKSTEP_LARGE_SEND(MPI_Ssend)
LOCKSTEP_LARGE_SEND(MPI_Bsend)
LOCKSTEP_LARGE(MPI_Isend, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Irsend, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Issend, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Ibsend, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Send_init, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Rsend_init, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Ssend_init, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Bsend_init, const void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Recv, void*, MPI_Status)
LOCKSTEP_LARGE(MPI_Irecv, void*, MPI_Request)
LOCKSTEP_LARGE(MPI_Recv_init, void*, MPI_Request)
LOCKSTEP_LARGE_EXCHANGE(MPI_Sendrecv, MPI_Status)
LOCKSTEP_LARGE_EXCHANGE(MPI_Isendrecv, MPI_Request)

int MPI_Isendrecv(const void* out, int n, MPI_Datatype t, int to, int tag, void* in, int m,
                  MPI_Datatype u, int from, int in_tag, MPI_Comm comm, MPI_Request* request) {
  return track_nonblocking_exchange(
      "MPI_Isendrecv", {out, n, t, to, tag, comm}, {in, m, u, from, in_tag, comm}, request,
      PMPI_Isendrecv(out, n, t, to, tag, in, m, u, from, in_tag, comm, request));
}

int MPI_Isendrecv_replace(void* buf, int n, MPI_Datatype t, int to, int tag, int from, int in_tag,
                          MPI_Comm comm, MPI_Request* request) {
  return track_nonblocking_exchange(
      "MPI_Isendrecv_replace", {buf, n, t, to, tag, comm}, {buf, n, t, from, in_tag, comm}, request,
      PMPI_Isendrecv_replace(buf, n, t, to, tag, from, in_tag, comm, request));
}

}  // extern "C"

#endif
