/* A node-aware all-reduce: within each node, then between the nodes' leaders, and back. It does not
 * depend on Lockstep in any way. To check it, on nodes that Lockstep pretends:
 *
 *   mpicc -O2 -g -shared -fPIC examples/two_level.c -o libtwo.so
 *   lockstep check mpi:./libtwo.so:two_level
 */

#include <mpi.h>
#include <stdlib.h>

typedef struct {
  MPI_Comm node;
  MPI_Comm leaders; /* It is MPI_COMM_NULL on all but the first rank of each node. */
} Levels;

static int free_levels(MPI_Comm comm, int key, void* attribute, void* unused) {
  (void)key, (void)unused;
  Levels* levels = attribute;
  /* The world's attributes are freed when MPI can no longer be called. */
  if (comm != MPI_COMM_WORLD) {
    MPI_Comm_free(&levels->node);
    if (levels->leaders != MPI_COMM_NULL) MPI_Comm_free(&levels->leaders);
  }
  free(levels);
  return MPI_SUCCESS;
}

/* The two communicators are made once, and kept as an attribute of the caller's. */
static const Levels* levels_of(MPI_Comm comm) {
  static int key = MPI_KEYVAL_INVALID;
  if (key == MPI_KEYVAL_INVALID)
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_levels, &key, NULL);
  Levels* levels = NULL;
  int found = 0;
  MPI_Comm_get_attr(comm, key, &levels, &found);
  if (found) return levels;
  levels = malloc(sizeof *levels);
  if (levels == NULL) return NULL;
  int node_rank = 0;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &levels->node);
  MPI_Comm_rank(levels->node, &node_rank);
  MPI_Comm_split(comm, node_rank == 0 ? 0 : MPI_UNDEFINED, 0, &levels->leaders);
  MPI_Comm_set_attr(comm, key, levels);
  return levels;
}

int two_level(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
              MPI_Comm comm) {
  if (type != MPI_FLOAT && type != MPI_DOUBLE && type != MPI_INT) return MPI_ERR_TYPE;
  /* A node's ranks need not be consecutive, so the operator must commute. */
  int commutes = 0;
  MPI_Op_commutative(op, &commutes);
  if (!commutes) return MPI_ERR_OP;
  const Levels* levels = levels_of(comm);
  if (levels == NULL) return MPI_ERR_NO_MEM;

  const int leads = levels->leaders != MPI_COMM_NULL;
  /* Only the root of a reduction may pass MPI_IN_PLACE. */
  const void* own = input == MPI_IN_PLACE && !leads ? output : input;
  MPI_Reduce(own, leads ? output : NULL, count, type, op, 0, levels->node);
  if (leads) MPI_Allreduce(MPI_IN_PLACE, output, count, type, op, levels->leaders);
  return MPI_Bcast(output, count, type, 0, levels->node);
}
