/* Helpers shared by the faulty and the correct MPI all-reduces. */
#ifndef LOCKSTEP_PLANTED_MPI_CALL_H
#define LOCKSTEP_PLANTED_MPI_CALL_H

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* One call of an all-reduce. `data` is the output, and starts as a copy of this rank's input. */
typedef struct {
  char* data;
  int count;
  MPI_Datatype type;
  MPI_Op op;
  MPI_Comm comm;
  int rank;
  int world;
  size_t bytes;
  char* slots; /* scratch: one buffer for each rank */
} Call;

static inline char* slot(const Call* c, int rank) { return c->slots + (size_t)rank * c->bytes; }
static inline int next(const Call* c) { return (c->rank + 1) % c->world; }
static inline int previous(const Call* c) { return (c->rank + c->world - 1) % c->world; }

static inline void add(const Call* c, const char* addend) {
  MPI_Reduce_local(addend, c->data, c->count, c->type, c->op);
}

/* Sums the slots into the output. It adds in rank order, so that all ranks get the same bits. */
static inline void add_slots(const Call* c) {
  memcpy(c->data, slot(c, 0), c->bytes);
  for (int rank = 1; rank < c->world; ++rank) add(c, slot(c, rank));
}

static inline char* outgoing(const Call* c, int step) {
  return slot(c, (c->rank - step + c->world) % c->world);
}
static inline char* incoming(const Call* c, int step) { return outgoing(c, step + 1); }

/* A correct all-reduce that passes whole buffers round a ring, and then adds them up. */
static inline void pass_around_ring(Call* c) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Sendrecv(outgoing(c, step), c->count, c->type, next(c), 0, incoming(c, step), c->count,
                 c->type, previous(c), 0, c->comm, MPI_STATUS_IGNORE);
  }
  add_slots(c);
}

/* Sets up a Call and runs `body` on it. It accepts only the types and the operator that every MPI
 * library reduces correctly, so that any finding is a fault of `body`. */
static inline int run(void (*body)(Call*), const void* input, void* output, int count,
                      MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  if (type != MPI_FLOAT && type != MPI_DOUBLE && type != MPI_INT32_T) return MPI_ERR_TYPE;
  if (op != MPI_SUM) return MPI_ERR_OP;
  Call c = {output, count, type, op, comm, 0, 0, (size_t)count * (type == MPI_DOUBLE ? 8 : 4),
            NULL};
  MPI_Comm_rank(comm, &c.rank);
  MPI_Comm_size(comm, &c.world);
  c.slots = malloc(c.bytes * (size_t)c.world + 1);
  if (c.slots == NULL) return MPI_ERR_NO_MEM;
  if (input != MPI_IN_PLACE) memcpy(output, input, c.bytes);
  memcpy(slot(&c, c.rank), output, c.bytes);
  body(&c);
  free(c.slots);
  return MPI_SUCCESS;
}

static inline size_t element_size(const Call* c) { return c->type == MPI_DOUBLE ? 8 : 4; }

/* A correct all-reduce of some of the elements. */
static inline void reduce_and_broadcast(const Call* c, int first, int count) {
  char* part = c->data + (size_t)first * element_size(c);
  MPI_Reduce(c->rank == 0 ? MPI_IN_PLACE : part, c->rank == 0 ? part : NULL, count, c->type, c->op,
             0, c->comm);
  MPI_Bcast(part, count, c->type, 0, c->comm);
}

/* An attribute's delete callback, which frees a communicator's window when the communicator is
 * freed. */
static inline int free_window(MPI_Comm comm, int key, void* window, void* unused) {
  (void)comm, (void)key, (void)unused;
  if (comm != MPI_COMM_WORLD) MPI_Win_free(window);
  free(window);
  return MPI_SUCCESS;
}

/* Reduces small buffers through a shared-memory window that has one slot for each rank. Larger
 * buffers go to MPI_Allreduce. */
static inline void through_shared_memory(Call* c, int exit_barrier) {
  enum { slot_bytes = 4096 };
  static int key = MPI_KEYVAL_INVALID;
  if (c->bytes > slot_bytes) {
    MPI_Allreduce(MPI_IN_PLACE, c->data, c->count, c->type, c->op, c->comm);
    return;
  }
  if (key == MPI_KEYVAL_INVALID)
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_window, &key, NULL);
  MPI_Win* window = NULL;
  char* shared = NULL;
  int found = 0;
  MPI_Comm_get_attr(c->comm, key, &window, &found);
  if (!found) {
    window = malloc(sizeof(MPI_Win));
    MPI_Win_allocate_shared(slot_bytes, 1, MPI_INFO_NULL, c->comm, &shared, window);
    MPI_Comm_set_attr(c->comm, key, window);
  }
  MPI_Aint size = 0;
  MPI_Win_shared_query(*window, 0, &size, &found, &shared);
  memcpy(shared + (size_t)c->rank * slot_bytes, c->data, c->bytes);
  MPI_Barrier(c->comm);
  for (int rank = 0; rank < c->world; ++rank)
    memcpy(slot(c, rank), shared + (size_t)rank * slot_bytes, c->bytes);
  if (exit_barrier) MPI_Barrier(c->comm);
  add_slots(c);
}

/* Defines a function NAME with MPI_Allreduce's signature. The block that follows the macro is its
 * body, in which `c` is the Call. */
#define ALL_REDUCE(NAME)                                                             \
  static void NAME##_body(Call* c);                                                  \
  int NAME(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op, \
           MPI_Comm comm) {                                                          \
    return run(NAME##_body, input, output, count, type, op, comm);                   \
  }                                                                                  \
  static void NAME##_body(Call* c)

#endif
