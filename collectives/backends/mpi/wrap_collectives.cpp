// The MPI functions whose traffic the layer cannot count: collectives and windows.

#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {
namespace {

/// MPI allows any collective to wait for all ranks, so in strict mode each starts with a barrier.
template <class Call>
int collective(const char* name, MPI_Comm comm, bool moves_data, Call call) {
  if (!layer().watching()) return call();
  const Activity::Inside inside(layer().activity(), name);
  if (moves_data) layer().mark_uncounted_traffic();
  layer().note_use(name);
  layer().maybe_pause();
  MPI_Request barrier = MPI_REQUEST_NULL;
  if (layer().strict() && PMPI_Ibarrier(comm, &barrier) == MPI_SUCCESS) {
    const Activity::Inside waiting(layer().activity(), name);
    Request request{.call = name};
    layer().finish(barrier, request, MPI_STATUS_IGNORE);
  }
  const int code = call();
  layer().deliver_freed_receives();
  // Ranks leave a collective at different times, which code on shared memory easily forgets.
  layer().maybe_pause(4);
  return code;
}

/// Tracks the request of a non-blocking collective. Only MPI_Ibarrier passes `comm`: it has no
/// buffers, so it may outlive the call.
int track_nonblocking(const char* name, const MPI_Request* handle, int code,
                      MPI_Comm comm = MPI_COMM_NULL) {
  if (layer().watching() && code == MPI_SUCCESS) {
    layer().mark_uncounted_traffic();
    layer().note_use(name);
    layer().track(*handle, {.call = name, .may_outlive_call = layer().is_private(comm)});
  }
  return code;
}

}  // namespace
}  // namespace lockstep::mpi

using namespace lockstep;
using namespace lockstep::mpi;

#define LOCKSTEP_LIST(...) __VA_ARGS__

// Defines the blocking and the non-blocking form of a collective. PARAMETERS and ARGUMENTS leave
// out the communicator, which follows them in both forms.
#define LOCKSTEP_COLLECTIVE(NAME, NONBLOCKING_NAME, PARAMETERS, ARGUMENTS)                        \
  int NAME(LOCKSTEP_LIST PARAMETERS, MPI_Comm comm) {                                             \
    return collective(#NAME, comm, true, [&] { return P##NAME(LOCKSTEP_LIST ARGUMENTS, comm); }); \
  }                                                                                               \
  int NONBLOCKING_NAME(LOCKSTEP_LIST PARAMETERS, MPI_Comm comm, MPI_Request* request) {           \
    return track_nonblocking(#NONBLOCKING_NAME, request,                                          \
                             P##NONBLOCKING_NAME(LOCKSTEP_LIST ARGUMENTS, comm, request));        \
  }

#define LOCKSTEP_OPAQUE(NAME, PARAMETERS, ARGUMENTS)          \
  int NAME PARAMETERS {                                       \
    const Activity::Inside inside(layer().activity(), #NAME); \
    layer().mark_uncounted_traffic();                         \
    layer().note_use(#NAME);                                  \
    return P##NAME ARGUMENTS;                                 \
  }

extern "C" {

using In = const void*;
using Counts = const int*;
using Type = MPI_Datatype;

// clang-format off
LOCKSTEP_COLLECTIVE(MPI_Bcast, MPI_Ibcast,
    (void* data, int n, Type t, int root), (data, n, t, root))
LOCKSTEP_COLLECTIVE(MPI_Reduce, MPI_Ireduce,
    (In in, void* out, int n, Type t, MPI_Op op, int root), (in, out, n, t, op, root))
LOCKSTEP_COLLECTIVE(MPI_Allreduce, MPI_Iallreduce,
    (In in, void* out, int n, Type t, MPI_Op op), (in, out, n, t, op))
LOCKSTEP_COLLECTIVE(MPI_Scan, MPI_Iscan,
    (In in, void* out, int n, Type t, MPI_Op op), (in, out, n, t, op))
LOCKSTEP_COLLECTIVE(MPI_Exscan, MPI_Iexscan,
    (In in, void* out, int n, Type t, MPI_Op op), (in, out, n, t, op))
LOCKSTEP_COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
    (In in, void* out, int n, Type t, MPI_Op op), (in, out, n, t, op))
LOCKSTEP_COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter,
    (In in, void* out, Counts n, Type t, MPI_Op op), (in, out, n, t, op))
LOCKSTEP_COLLECTIVE(MPI_Allgather, MPI_Iallgather,
    (In in, int n, Type t, void* out, int m, Type u), (in, n, t, out, m, u))
LOCKSTEP_COLLECTIVE(MPI_Alltoall, MPI_Ialltoall,
    (In in, int n, Type t, void* out, int m, Type u), (in, n, t, out, m, u))
LOCKSTEP_COLLECTIVE(MPI_Gather, MPI_Igather,
    (In in, int n, Type t, void* out, int m, Type u, int root), (in, n, t, out, m, u, root))
LOCKSTEP_COLLECTIVE(MPI_Scatter, MPI_Iscatter,
    (In in, int n, Type t, void* out, int m, Type u, int root), (in, n, t, out, m, u, root))
LOCKSTEP_COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv,
    (In in, int n, Type t, void* out, Counts m, Counts to, Type u), (in, n, t, out, m, to, u))
LOCKSTEP_COLLECTIVE(MPI_Gatherv, MPI_Igatherv,
    (In in, int n, Type t, void* out, Counts m, Counts to, Type u, int root),
    (in, n, t, out, m, to, u, root))
LOCKSTEP_COLLECTIVE(MPI_Scatterv, MPI_Iscatterv,
    (In in, Counts n, Counts from, Type t, void* out, int m, Type u, int root),
    (in, n, from, t, out, m, u, root))
LOCKSTEP_COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv,
    (In in, Counts n, Counts from, Type t, void* out, Counts m, Counts to, Type u),
    (in, n, from, t, out, m, to, u))

LOCKSTEP_OPAQUE(MPI_Win_fence, (int mode, MPI_Win window), (mode, window))
LOCKSTEP_OPAQUE(MPI_Win_sync, (MPI_Win window), (window))
LOCKSTEP_OPAQUE(MPI_Win_complete, (MPI_Win window), (window))
LOCKSTEP_OPAQUE(MPI_Win_wait, (MPI_Win window), (window))
LOCKSTEP_OPAQUE(MPI_Win_unlock, (int rank, MPI_Win window), (rank, window))
LOCKSTEP_OPAQUE(MPI_Win_unlock_all, (MPI_Win window), (window))
LOCKSTEP_OPAQUE(MPI_Win_flush, (int rank, MPI_Win window), (rank, window))
LOCKSTEP_OPAQUE(MPI_Win_flush_all, (MPI_Win window), (window))
// clang-format on

int MPI_Barrier(MPI_Comm comm) {
  return collective("MPI_Barrier", comm, false, [&] { return PMPI_Barrier(comm); });
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return track_nonblocking("MPI_Ibarrier", request, PMPI_Ibarrier(comm, request), comm);
}

}  // extern "C"
