/* Right all-reduces, each of a kind that a checker could blame by mistake. */

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/tests/verdicts/ring.h"

int right(ARGS) { return ring(PASS_ON); }

int forks(ARGS) {
  static int done;
  for (int crashes = 0; !done && crashes < 2; ++crashes) {
    const pid_t child = fork();
    if (child == 0 && crashes) raise(SIGSEGV);
    if (child == 0) exit(0);
    waitpid(child, NULL, 0);
  }
  done = 1;
  return ring(PASS_ON);
}

/* As a library that starts only when it has a peer to talk to. */
int slow_start(ARGS) {
  static int done;
  ONLY_FLOAT_SUMS;
  if (n > 0 && size_of(comm) > 1 && !done++) sleep_for(1500);
  return ring(PASS_ON);
}

__attribute__((constructor)) static void load_slowly(void) {
  if (getenv("SLOW_LOAD") != NULL) sleep_for(1500);
}

int empty_calls_return_first(ARGS) { return n == 0 ? MPI_SUCCESS : ring(PASS_ON); }

/* Of a world of 5, one half is supported and the other is not. */
int declines_pairs(ARGS) { return size_of(comm) == 2 ? MPI_ERR_OP : ring(PASS_ON); }

int handles_an_error(ARGS) {
  ONLY_FLOAT_SUMS;
  MPI_Comm own;
  MPI_Comm_dup(comm, &own);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  const int error = MPI_Send(&n, 1, MPI_DATATYPE_NULL, 0, 0, own);
  MPI_Comm_free(&own);
  return error != MPI_SUCCESS ? ring(PASS_ON) : MPI_ERR_OTHER;
}

/* Each call hears from its neighbour through a receive that the call before has posted, and leaves
 * its send for the next call to complete. */
int keeps_requests_open(ARGS) {
  static MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  static int heard, said, calls;
  ONLY_FLOAT_SUMS;
  MPI_Comm own = private_world();
  if (calls++ == 0) MPI_Irecv(&heard, 1, MPI_INT, previous_in(own), 0, own, &requests[0]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  said = calls;
  MPI_Isend(&said, 1, MPI_INT, next_in(own), 0, own, &requests[1]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  if (heard != calls) return MPI_ERR_OTHER;
  MPI_Irecv(&heard, 1, MPI_INT, previous_in(own), 0, own, &requests[0]);
  return ring(PASS_ON);
}

/* A second message, which cannot overtake it, shows that the first has arrived. */
int frees_an_active_receive(ARGS) {
  ONLY_FLOAT_SUMS;
  int first = -1;
  int second = -1;
  MPI_Request request;
  MPI_Irecv(&first, 1, MPI_INT, previous_in(comm), 1, comm, &request);
  MPI_Request_free(&request);
  MPI_Ssend(&n, 1, MPI_INT, next_in(comm), 1, comm);
  MPI_Sendrecv(&n, 1, MPI_INT, next_in(comm), 1, &second, 1, MPI_INT, previous_in(comm), 1, comm,
               MPI_STATUS_IGNORE);
  return first == second ? ring(PASS_ON) : MPI_ERR_OTHER;
}

/* Fails only where Open MPI's monitoring is on, which is never the user's doing. */
int dislikes_monitoring(ARGS) {
  ONLY_FLOAT_SUMS;
  if (getenv("OMPI_MCA_pml_monitoring_enable") != NULL) abort();
  return MPI_Allreduce(PASS_ON);
}

#if MPI_VERSION >= 4
/* By turns, and with the two ends of a message in different forms. */
static int exchange_by_mpi4(const void* from, int count, MPI_Datatype type, int next, int tag,
                            void* to, int room, MPI_Datatype to_type, int previous, int to_tag,
                            MPI_Comm comm, MPI_Status* status) {
  static int turn;
  MPI_Request request;
  switch ((turn++ + rank_of(comm)) % 5) {
    case 0:
      return MPI_Sendrecv(from, count, type, next, tag, to, room, to_type, previous, to_tag, comm,
                          status);
    case 1:
      return MPI_Sendrecv_c(from, count, type, next, tag, to, room, to_type, previous, to_tag, comm,
                            status);
    case 2:
      MPI_Isendrecv(from, count, type, next, tag, to, room, to_type, previous, to_tag, comm,
                    &request);
      break;
    case 3:
      MPI_Issend_c(from, count, type, next, tag, comm, &request);
      MPI_Recv_c(to, room, to_type, previous, to_tag, comm, status);
      break;
    default:
      MPI_Irecv_c(to, room, to_type, previous, to_tag, comm, &request);
      MPI_Send_c(from, count, type, next, tag, comm);
  }
  return MPI_Wait(&request, status);
}

int uses_mpi4(ARGS) { return ring_by(exchange_by_mpi4, PASS_ON); }
#endif
