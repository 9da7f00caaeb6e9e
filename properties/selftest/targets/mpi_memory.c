/* All-reduces whose results are right, but which misuse their own memory, leak, or cannot shut
 * down. */

#include <unistd.h>

#include "properties/selftest/targets/mpi_call.h"

/* Compilers and linters would see through the faults, so their pointers pass through here. */
static void* volatile hidden;
static void* hide(void* pointer) {
  hidden = pointer;
  return hidden;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc, clang-analyzer-optin.mpi.MPI-Checker): the planted
 * faults. */

ALL_REDUCE(scratch_one_short) {
  char* scratch = hide(malloc(c->bytes - (c->count == 5 ? element_size(c) : 0) + (c->count == 0)));
  memcpy(scratch, c->data, c->bytes);
  free(hide(scratch));
  pass_around_ring(c);
}

/* It reads whole vectors of 64 bytes, and throws the surplus away. */
ALL_REDUCE(reads_past_scratch) {
  const volatile char* scratch = hide(calloc(c->bytes + 1, 1));
  if (c->count == 7) (void)scratch[63];
  free((void*)scratch);
  pass_around_ring(c);
}

ALL_REDUCE(uses_freed_scratch) {
  char* scratch = malloc(c->bytes + 1);
  const char* kept = hide(scratch);
  memcpy(scratch, c->data, c->bytes);
  free(hide(scratch));
  if (c->count == 3) memcpy(slot(c, c->rank), kept, c->bytes);
  pass_around_ring(c);
}

ALL_REDUCE(frees_twice) {
  char* scratch = malloc(c->bytes + 1);
  void* kept = hide(scratch);
  free(hide(scratch));
  if (c->count == 21) free(kept);
  pass_around_ring(c);
}

ALL_REDUCE(leaks_large_scratch) {
  char* scratch = hide(malloc(c->bytes + 1));
  pass_around_ring(c);
  if (c->count < 1000) free(scratch);
}

ALL_REDUCE(leaks_communicator) {
  MPI_Comm_dup(c->comm, &c->comm);
  pass_around_ring(c);
}

ALL_REDUCE(leaks_datatype) {
  MPI_Datatype whole;
  MPI_Type_contiguous(c->count, c->type, &whole);
  pass_around_ring(c);
}

ALL_REDUCE(leaks_persistent_request) {
  MPI_Request request;
  MPI_Recv_init(c->slots, 0, c->type, previous(c), 1, c->comm, &request);
  pass_around_ring(c);
}

/* NOLINTEND(clang-analyzer-unix.Malloc, clang-analyzer-optin.mpi.MPI-Checker) */

/* A pool that fills up one block at a time, and scratch memory that grows and is never freed. */
ALL_REDUCE(sound_caches) {
  static void* pool[40];
  static size_t pooled;
  static char* scratch;
  static size_t room;
  if (pooled < sizeof pool / sizeof *pool) pool[pooled++] = malloc(100);
  if (room <= c->bytes) {
    free(scratch);
    scratch = malloc(room = c->bytes + 1);
  }
  memcpy(scratch, c->data, c->bytes);
  memcpy(slot(c, c->rank), scratch, c->bytes);
  pass_around_ring(c);
}

/* MPI_Finalize frees the attributes of MPI_COMM_SELF first, which is how libraries clean up. */
static void call_in_finalize(MPI_Comm_delete_attr_function* clean_up) {
  static int key = MPI_KEYVAL_INVALID;
  if (key != MPI_KEYVAL_INVALID) return;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static int clear_missing_state(MPI_Comm comm, int key, void* state, void* unused) {
  (void)comm, (void)key, (void)unused;
  *(volatile int*)state = 0;
  return MPI_SUCCESS;
}

static int await_missing_thread(MPI_Comm comm, int key, void* state, void* unused) {
  (void)comm, (void)key, (void)state, (void)unused;
  while (hidden == NULL) sleep(1);
  return MPI_SUCCESS;
}

ALL_REDUCE(crashes_in_finalize) {
  call_in_finalize(clear_missing_state);
  pass_around_ring(c);
}

ALL_REDUCE(hangs_in_finalize) {
  call_in_finalize(await_missing_thread);
  pass_around_ring(c);
}
