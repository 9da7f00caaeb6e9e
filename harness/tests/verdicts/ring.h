/* A right ring for the functions that the tests of verdicts check, and the ways to spoil it. */
#ifndef LOCKSTEP_TESTS_RING_H
#define LOCKSTEP_TESTS_RING_H

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ARGS const void *in, void *out, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm
#define PASS_ON in, out, n, type, op, comm
#define ONLY_FLOAT_SUMS                                             \
  if (type != MPI_FLOAT && type != MPI_DOUBLE) return MPI_ERR_TYPE; \
  if (op != MPI_SUM) return MPI_ERR_OP

static inline int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

static inline int rank_of(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static inline int next_in(MPI_Comm comm) { return (rank_of(comm) + 1) % size_of(comm); }
static inline int previous_in(MPI_Comm comm) {
  return (rank_of(comm) + size_of(comm) - 1) % size_of(comm);
}

static inline size_t bytes_of(int n, MPI_Datatype type) {
  return (size_t)n * (type == MPI_FLOAT ? 4 : 8);
}

static inline void sleep_for(long milliseconds) {
  const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  nanosleep(&time, NULL);
}

/* WORSE=HOW in the environment stands for a later commit, in which a fault has spread. */
static inline int worse(const char* how) {
  const char* given = getenv("WORSE");
  return given != NULL && strcmp(given, how) == 0;
}

/* Elements `first` to `end` become 42. */
static inline int spoil(void* out, int first, int end, MPI_Datatype type) {
  for (int i = first; i < end; ++i) {
    if (type == MPI_FLOAT) ((float*)out)[i] = 42;
    if (type == MPI_DOUBLE) ((double*)out)[i] = 42;
  }
  return MPI_SUCCESS;
}

typedef int Exchange(const void*, int, MPI_Datatype, int, int, void*, int, MPI_Datatype, int, int,
                     MPI_Comm, MPI_Status*);

static inline int chunk_start(int n, int chunk, int world) {
  return (int)((long)n * chunk / world);
}

static inline int ring_by(Exchange* exchange, ARGS) {
  ONLY_FLOAT_SUMS;
  const int world = size_of(comm);
  char* inbox = malloc(bytes_of(n / world + 1, type));
  if (in != MPI_IN_PLACE) memcpy(out, in, bytes_of(n, type));
  for (int step = 0; step < 2 * (world - 1); ++step) {
    const int going = (rank_of(comm) - step + 2 * world) % world;
    const int coming = (going + world - 1) % world;
    const int length = chunk_start(n, coming + 1, world) - chunk_start(n, coming, world);
    char* place = (char*)out + bytes_of(chunk_start(n, coming, world), type);
    exchange((char*)out + bytes_of(chunk_start(n, going, world), type),
             chunk_start(n, going + 1, world) - chunk_start(n, going, world), type, next_in(comm),
             0, step < world - 1 ? inbox : place, length, type, previous_in(comm), 0, comm,
             MPI_STATUS_IGNORE);
    if (step < world - 1) MPI_Reduce_local(inbox, place, length, type, op);
  }
  free(inbox);
  return MPI_SUCCESS;
}

static inline int ring(ARGS) { return ring_by(MPI_Sendrecv, PASS_ON); }

/* A communicator that only the function knows of. */
static inline MPI_Comm private_world(void) {
  static MPI_Comm own = MPI_COMM_NULL;
  if (own == MPI_COMM_NULL) MPI_Comm_dup(MPI_COMM_WORLD, &own);
  return own;
}

#endif
