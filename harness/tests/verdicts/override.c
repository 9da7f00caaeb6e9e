/* An override of MPI_Allreduce that loses the last element. Until its own MPI_Init has run, it
 * leaves the work to MPI, as a tuning library does when it has not been set up. */

#include <mpi.h>

static int is_set_up;

int MPI_Init(int* argc, char*** argv) {
  is_set_up = 1;
  return PMPI_Init(argc, argv);
}

int MPI_Allreduce(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  return PMPI_Allreduce(input, output, is_set_up && count > 0 ? count - 1 : count, type, op, comm);
}
