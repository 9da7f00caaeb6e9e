/* All-reduces with faults that could pass unseen, or hide behind one another. */

#include <float.h>
#include <signal.h>

#include "harness/tests/verdicts/ring.h"

#define RUN_RING   \
  ONLY_FLOAT_SUMS; \
  ring(PASS_ON)

int wrong(ARGS) {
  RUN_RING;
  return spoil(out, 0, n, type);
}

static int broadcast_uncommitted(void* out, int n, MPI_Comm comm) {
  MPI_Datatype block;
  MPI_Type_contiguous(n, MPI_BYTE, &block);
  const int error = MPI_Bcast(out, 1, block, 0, comm);
  MPI_Type_free(&block);
  return error;
}

int passes_an_error_on(ARGS) {
  ONLY_FLOAT_SUMS;
  return n >= 1024 ? broadcast_uncommitted(out, n, comm) : ring(PASS_ON);
}

int drops_an_error(ARGS) {
  char byte = 0;
  broadcast_uncommitted(&byte, 1, comm);
  return ring(PASS_ON);
}

/* It asks for errors to be returned, and its f64 path always meets one. */
int passes_a_returned_error_on(ARGS) {
  if (type != MPI_DOUBLE) return ring(PASS_ON);
  MPI_Comm own;
  MPI_Comm_dup(comm, &own);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  const int error = broadcast_uncommitted(out, n, own);
  MPI_Comm_free(&own);
  return error;
}

/* Of equal calls in a row, the 250th to 279th are wrong, and the 280th declines. */
int wrong_then_declines(ARGS) {
  static int last = -1, run;
  ONLY_FLOAT_SUMS;
  run = n == last ? run + 1 : 1;
  last = n;
  if (run == 280) return run = 0, MPI_ERR_TYPE;
  ring(PASS_ON);
  return spoil(out, 0, run >= 250 ? n : 0, type);
}

int declines_large_calls(ARGS) { return n > 1000 ? MPI_ERR_TYPE : ring(PASS_ON); }

int declines_late(ARGS) {
  static int calls;
  ONLY_FLOAT_SUMS;
  return ++calls > 20 ? MPI_ERR_OP : ring(PASS_ON);
}

/* Off MPI_COMM_WORLD it is wrong at some counts. There it also flushes subnormals, which is only a
 * warning, and is met first. */
int warning_hides_violation(ARGS) {
  RUN_RING;
  if (comm == MPI_COMM_WORLD) return MPI_SUCCESS;
  for (float* x = out; type == MPI_FLOAT && x < (float*)out + n; ++x) {
    if (*x > -FLT_MIN && *x < FLT_MIN) *x = 0;
  }
  return spoil(out, 0, n % 7 == 3 ? n : 0, type);
}

/* In f32, in place and on 3 ranks, the last of 7 elements is wrong. */
int narrow_fault(ARGS) {
  const int in_place = in == MPI_IN_PLACE;
  RUN_RING;
  if (worse("everywhere")) return spoil(out, 0, n, type);
  if ((type != MPI_FLOAT && !worse("type")) || (!in_place && !worse("placement")) ||
      (size_of(comm) != 3 && !worse("world")) ||
      (n != 7 && !(n == 11 && worse("count")) && !(n > 5000 && worse("large")))) {
    return MPI_SUCCESS;
  }
  if (worse("cause")) return ((float*)out)[n - 1] = ((float*)out)[0], MPI_SUCCESS;
  return spoil(out, worse("elements") ? 0 : n - 1, n, type);
}

int periodic_fault(ARGS) {
  RUN_RING;
  return spoil(out, 0, n % 7 == 3 || (n % 7 == 4 && worse("count")) ? n : 0, type);
}

int fault_from_4_kib(ARGS) {
  RUN_RING;
  return spoil(out, 0, bytes_of(n, type) >= (worse("count") ? 1024 : 4096) ? n : 0, type);
}

/* Dies slowly at a count of 0. */
int crashes_when_empty(ARGS) {
  ONLY_FLOAT_SUMS;
  if (n == 0 || (n == 9 && worse("count"))) {
    sleep_for(400);
    raise(worse("signal") ? SIGFPE : SIGSEGV);
  }
  ring(PASS_ON);
  return spoil(out, 0, worse("world") && size_of(comm) >= 4 ? n : 0, type);
}

int crashes_in_place(ARGS) {
  ONLY_FLOAT_SUMS;
  if (in == MPI_IN_PLACE && type == MPI_FLOAT && n < 20) abort();
  ring(PASS_ON);
  const int spread =
      in == MPI_IN_PLACE && (worse("type") ? type == MPI_DOUBLE : worse("count") && n == 27);
  return spoil(out, 0, spread ? n : 0, type);
}

/* Aborts slowly on 3 ranks, and takes the max on more. */
int aborts_then_wrong(ARGS) {
  ONLY_FLOAT_SUMS;
  if (size_of(comm) == 3) {
    sleep_for(400);
    abort();
  }
  return MPI_Allreduce(in, out, n, type, size_of(comm) >= 4 ? MPI_MAX : op, comm);
}

/* Hangs on 2 ranks at one count, and on 3 takes a while to crash at it. */
int hangs_then_crashes(ARGS) {
  ONLY_FLOAT_SUMS;
  while (n == 5 && size_of(comm) == 2) sleep_for(10);
  if (n == 5) {
    sleep_for(600);
    abort();
  }
  return ring(PASS_ON);
}

int two_error_codes(ARGS) {
  if (size_of(comm) == 3) return MPI_ERR_ARG;
  return n == 0 ? MPI_ERR_UNKNOWN : ring(PASS_ON);
}

int twice_the_traffic(ARGS) {
  ONLY_FLOAT_SUMS;
  void* spare = calloc(1, bytes_of(n + 1, type));
  ring(MPI_IN_PLACE, spare, n, type, op, comm);
  free(spare);
  return ring(PASS_ON);
}

int wrong_by_a_setting(ARGS) {
  RUN_RING;
  const int is_set = getenv("MYLIB_ALGO") != NULL || getenv("OMPI_MCA_coll_base_verbose") != NULL;
  return spoil(out, 0, is_set ? n : 0, type);
}

/* A receive on a private communicator may stay open, but not into the caller's output. */
int leaves_a_receive_into_the_output(ARGS) {
  RUN_RING;
  MPI_Request request;
  MPI_Irecv(out, n, type, 0, 0, private_world(), &request);
  return MPI_SUCCESS;
}

int forgets_its_private_sends(ARGS) {
  static const int token = 0;
  int heard = 0;
  MPI_Request request;
  RUN_RING;
  MPI_Comm own = private_world();
  MPI_Isend(&token, 1, MPI_INT, next_in(own), 0, own, &request);
  return MPI_Recv(&heard, 1, MPI_INT, previous_in(own), 0, own, MPI_STATUS_IGNORE);
}
