/* An override of MPI_Allreduce through MPI's profiling interface, as a tuning library would have
 * one. It reduces to rank 0 and broadcasts the result. An application gets it with LD_PRELOAD. */
#include <mpi.h>

int MPI_Allreduce(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  /* In MPI_Reduce, only the root may pass MPI_IN_PLACE. */
  if (input == MPI_IN_PLACE && rank != 0) input = output;
  const int code = PMPI_Reduce(input, rank == 0 ? output : NULL, count, type, op, 0, comm);
  return code == MPI_SUCCESS ? PMPI_Bcast(output, count, type, 0, comm) : code;
}
