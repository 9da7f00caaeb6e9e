/* All-reduces that take MPI's other operators and types, and ones that do not block. */

#include "properties/selftest/targets/mpi_call.h"

typedef enum { no_mistake, lower_rank_wins, starts_with_last, copies_gaps, copies_by_size } Mistake;

static void copy_elements(void* to, const void* from, int count, MPI_Datatype type,
                          Mistake mistake) {
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  int size = 0;
  MPI_Type_get_extent(type, &lower, &extent);
  MPI_Type_size(type, &size);
  if (mistake == copies_gaps || (mistake == copies_by_size && type == MPI_DOUBLE_INT)) {
    memcpy(to, from, (size_t)count * (mistake == copies_gaps ? (size_t)extent : (size_t)size));
  } else {
    MPI_Sendrecv(from, count, type, 0, 0, to, count, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }
}

static void keep_first_maximum(const int* left, int* right, int count) {
  for (int i = 0; i < 2 * count; i += 2) {
    if (left[i] >= right[i]) memcpy(&right[i], &left[i], 2 * sizeof(int));
  }
}

/* Gathers all inputs and reduces them in the order of the ranks. Of the ordinary operators it takes
 * only the sum of floats, which every MPI library gets right. */
static int gather_and_reduce(Mistake mistake, const void* input, void* output, int count,
                             MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  if (op == MPI_MIN || op == MPI_MAX || op == MPI_PROD) return MPI_ERR_OP;
  if (op == MPI_SUM && type != MPI_FLOAT) return MPI_ERR_TYPE;
  int world = 0;
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Comm_size(comm, &world);
  MPI_Type_get_extent(type, &lower, &extent);
  const size_t bytes = (size_t)count * (size_t)extent;
  char* all = calloc(bytes * (size_t)world + 1, 1);
  MPI_Allgather(input == MPI_IN_PLACE ? output : input, count, type, all, count, type, comm);
  const int first = mistake == starts_with_last && op != MPI_SUM ? world - 1 : 0;
  char* left = all + bytes * (size_t)first;
  for (int step = 1; step < world; ++step) {
    char* right = all + bytes * (size_t)((first + step) % world);
    if (mistake == lower_rank_wins && op == MPI_MAXLOC && type == MPI_2INT) {
      keep_first_maximum((const int*)left, (int*)right, count);
    } else {
      MPI_Reduce_local(left, right, count, type, op);
    }
    left = right;
  }
  copy_elements(output, left, count, type, mistake);
  free(all);
  return MPI_SUCCESS;
}

#define WITH_MISTAKE(NAME, MISTAKE, OP)                                              \
  int NAME(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op, \
           MPI_Comm comm) {                                                          \
    return gather_and_reduce(MISTAKE, input, output, count, type, OP, comm);         \
  }

WITH_MISTAKE(sound_any_reduction, no_mistake, op)
WITH_MISTAKE(bitwise_for_logical, no_mistake, op == MPI_LAND ? MPI_BAND : op)
WITH_MISTAKE(or_for_xor, no_mistake, op == MPI_BXOR ? MPI_BOR : op)
WITH_MISTAKE(tie_goes_to_lower_rank, lower_rank_wins, op)
WITH_MISTAKE(assumes_commutative, starts_with_last, op)
WITH_MISTAKE(overwrites_gaps, copies_gaps, op)
WITH_MISTAKE(size_for_extent, copies_by_size, op)

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller waits for these requests. */

int sound_nonblocking(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                      MPI_Comm comm, MPI_Request* request) {
  if (op != MPI_SUM || (type != MPI_FLOAT && type != MPI_INT32_T)) return MPI_ERR_TYPE;
  if (input != MPI_IN_PLACE) memcpy(output, input, (size_t)count * 4);
  return MPI_Iallreduce(MPI_IN_PLACE, output, count, type, op, comm, request);
}

/* It sends from a copy of the input, and has only one place for that copy. */
int one_buffer_in_flight(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                         MPI_Comm comm, MPI_Request* request) {
  static float copy[1 << 16];
  if (op != MPI_SUM || type != MPI_FLOAT || count > 1 << 16)
    return sound_nonblocking(input, output, count, type, op, comm, request);
  memcpy(copy, input == MPI_IN_PLACE ? output : input, (size_t)count * sizeof *copy);
  return MPI_Iallreduce(copy, output, count, type, op, comm, request);
}

int no_request_when_empty(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                          MPI_Comm comm, MPI_Request* request) {
  return count == 0 ? MPI_SUCCESS
                    : sound_nonblocking(input, output, count, type, op, comm, request);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
