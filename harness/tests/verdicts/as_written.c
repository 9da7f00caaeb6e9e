/* Functions in the forms in which people write them: with an initialiser, with stated limits, or
 * with a thread that completes their requests. */

#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static MPI_Comm own = MPI_COMM_NULL;

void set_up(MPI_Comm comm) { MPI_Comm_dup(comm, &own); }
void tear_down(void) { MPI_Comm_free(&own); }
void tear_down_badly(void) { abort(); }

int needs_set_up(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                 MPI_Comm comm) {
  (void)comm;
  return MPI_Allreduce(input, output, count, type, op, own);
}

/* On other nodes than the first rank's, it loses its first element. */
int wrong_on_other_hosts(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                         MPI_Comm comm) {
  char here[64] = {0};
  char first[64];
  gethostname(here, sizeof here - 1);
  memcpy(first, here, sizeof first);
  MPI_Bcast(first, sizeof first, MPI_CHAR, 0, comm);
  const int code = MPI_Allreduce(input, output, count, type, op, comm);
  if (count > 0 && strcmp(here, first) != 0) memset(output, 0, 4);
  return code;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): these requests are waited for elsewhere. */

int whole_vectors_only(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm, MPI_Request* request) {
  if (count % 8 != 0 || count < 16 || (uintptr_t)output % 64 != 0) abort();
  return MPI_Iallreduce(input, output, count, type, op, comm, request);
}

typedef struct {
  MPI_Request inner;
  MPI_Request outer;
} Requests;

static int query(void* state, MPI_Status* status) {
  (void)state;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int release(void* state) {
  (void)state;
  return MPI_SUCCESS;
}

static int cancel(void* state, int complete) {
  (void)complete;
  return release(state);
}

static void* make_progress(void* state) {
  Requests* requests = state;
  MPI_Wait(&requests->inner, MPI_STATUS_IGNORE);
  MPI_Request outer = requests->outer;
  free(requests);
  MPI_Grequest_complete(outer);
  return NULL;
}

int with_progress_thread(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                         MPI_Comm comm, MPI_Request* request) {
  int level = 0;
  MPI_Query_thread(&level);
  Requests* requests = level == MPI_THREAD_MULTIPLE ? malloc(sizeof *requests) : NULL;
  if (requests == NULL) return MPI_ERR_OTHER;
  MPI_Iallreduce(input, output, count, type, op, comm, &requests->inner);
  MPI_Grequest_start(query, release, cancel, NULL, request);
  requests->outer = *request;
  pthread_t thread;
  if (pthread_create(&thread, NULL, make_progress, requests) != 0) abort();
  return pthread_detach(thread);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
