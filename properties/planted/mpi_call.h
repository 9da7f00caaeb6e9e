/* What the planted and the sound MPI all-reduces share. */
#ifndef LOCKSTEP_PLANTED_MPI_CALL_H
#define LOCKSTEP_PLANTED_MPI_CALL_H

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* The output already holds this rank's input. */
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

/* In rank order, so that all ranks get the same bits. */
static inline void add_slots(const Call* c) {
  memcpy(c->data, slot(c, 0), c->bytes);
  for (int rank = 1; rank < c->world; ++rank) add(c, slot(c, rank));
}

/* Only what every MPI library reduces rightly, so that any finding is the function's own. */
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

/* Defines NAME with MPI_Allreduce's signature. The block that follows is its body, over `c`. */
#define ALL_REDUCE(NAME)                                                             \
  static void NAME##_body(Call* c);                                                  \
  int NAME(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op, \
           MPI_Comm comm) {                                                          \
    return run(NAME##_body, input, output, count, type, op, comm);                   \
  }                                                                                  \
  static void NAME##_body(Call* c)

#endif
