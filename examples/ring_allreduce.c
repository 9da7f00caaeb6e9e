/* A ring all-reduce with MPI_Allreduce's signature, as a user would write one. It does not depend
 * on Lockstep in any way. To check it:
 *
 *   mpicc -O2 -shared -fPIC examples/ring_allreduce.c -o libring.so
 *   lockstep check mpi:./libring.so:ring_allreduce --expect-traffic ring
 */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* The first count % world chunks are one element longer. */
static size_t chunk_start(int count, int world, int chunk) {
  const int longer = count % world;
  return (size_t)chunk * (size_t)(count / world) + (size_t)(chunk < longer ? chunk : longer);
}

static int chunk_length(int count, int world, int chunk) {
  return count / world + (chunk < count % world);
}

int ring_allreduce(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm) {
  /* Lockstep takes these two error codes to mean "unsupported", and counts such cases as
   * skipped. */
  if (type != MPI_FLOAT && type != MPI_DOUBLE && type != MPI_INT) return MPI_ERR_TYPE;
  if (op != MPI_SUM && op != MPI_MIN && op != MPI_MAX) return MPI_ERR_OP;

  int rank = 0;
  int world = 0;
  int type_size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &world);
  MPI_Type_size(type, &type_size);
  const size_t size = (size_t)type_size;
  char* data = output;
  char* inbox = malloc((size_t)(count / world + 1) * size);
  if (inbox == NULL) return MPI_ERR_NO_MEM;
  if (input != MPI_IN_PLACE) memcpy(data, input, (size_t)count * size);

  /* The first world - 1 steps are a reduce-scatter, and the rest are an all-gather. */
  for (int step = 0; step < 2 * (world - 1); ++step) {
    const int reducing = step < world - 1;
    const int out = (rank - step + 2 * world) % world;
    const int in = (out + world - 1) % world;
    char* arriving = data + chunk_start(count, world, in) * size;
    MPI_Sendrecv(data + chunk_start(count, world, out) * size, chunk_length(count, world, out),
                 type, (rank + 1) % world, 0, reducing ? inbox : arriving,
                 chunk_length(count, world, in), type, (rank + world - 1) % world, 0, comm,
                 MPI_STATUS_IGNORE);
    if (reducing) MPI_Reduce_local(inbox, arriving, chunk_length(count, world, in), type, op);
  }
  free(inbox);
  return MPI_SUCCESS;
}
