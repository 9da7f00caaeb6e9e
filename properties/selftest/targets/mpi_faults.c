/* MPI all-reduces with one planted fault each. Most of them pass whole buffers around a ring and
 * then add them up. */

#include "properties/selftest/targets/mpi_call.h"

ALL_REDUCE(whole_buffer_ring) { pass_around_ring(c); }

ALL_REDUCE(send_before_receive) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Send(outgoing(c, step), c->count, c->type, next(c), 0, c->comm);
    MPI_Recv(incoming(c, step), c->count, c->type, previous(c), 0, c->comm, MPI_STATUS_IGNORE);
  }
  add_slots(c);
}

ALL_REDUCE(unreceived_message) {
  pass_around_ring(c);
  if (c->rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, c->comm);
}

ALL_REDUCE(stray_message) {
  pass_around_ring(c);
  if (c->rank != 1) return;
  MPI_Request request;
  MPI_Isend(NULL, 0, MPI_BYTE, 0, 1, c->comm, &request);
  MPI_Request_free(&request);
}

ALL_REDUCE(reads_before_wait) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Request request;
    MPI_Irecv(incoming(c, step), c->count, c->type, previous(c), 0, c->comm, &request);
    MPI_Send(outgoing(c, step), c->count, c->type, next(c), 0, c->comm);
    MPI_Barrier(c->comm);
    if (step == c->world - 2) add_slots(c);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

ALL_REDUCE(tests_once) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Request request;
    int done = 0;
    MPI_Irecv(incoming(c, step), c->count, c->type, previous(c), 0, c->comm, &request);
    MPI_Ssend(outgoing(c, step), c->count, c->type, next(c), 0, c->comm);
    MPI_Barrier(c->comm);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  add_slots(c);
}

ALL_REDUCE(reuses_send_buffer) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Request request;
    memcpy(c->data, outgoing(c, step), c->bytes);
    MPI_Isend(c->data, c->count, c->type, next(c), 0, c->comm, &request);
    MPI_Recv(incoming(c, step), c->count, c->type, previous(c), 0, c->comm, MPI_STATUS_IGNORE);
    if (step == c->world - 2) add_slots(c);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

ALL_REDUCE(overlapping_sendrecv) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Sendrecv(c->data, c->count, c->type, next(c), 0, c->data, c->count, c->type, previous(c), 0,
                 c->comm, MPI_STATUS_IGNORE);
    memcpy(incoming(c, step), c->data, c->bytes);
  }
  add_slots(c);
}

ALL_REDUCE(leaks_send) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Request request;
    MPI_Isend(outgoing(c, step), c->count, c->type, next(c), 0, c->comm, &request);
    MPI_Recv(incoming(c, step), c->count, c->type, previous(c), 0, c->comm, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(c->comm);
  add_slots(c);
}

ALL_REDUCE(wildcard_race) {
  MPI_Request* sends = calloc((size_t)c->world, sizeof(MPI_Request));
  for (int peer = 0; peer < c->world; ++peer) {
    MPI_Isend(slot(c, c->rank), c->count, c->type, peer == c->rank ? MPI_PROC_NULL : peer, 0,
              c->comm, &sends[peer]);
  }
  for (int taken = 1; taken < c->world; ++taken) {
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, 0, c->comm, &status);
    MPI_Recv(slot(c, status.MPI_SOURCE), c->count, c->type, status.MPI_SOURCE, 0, c->comm,
             MPI_STATUS_IGNORE);
  }
  MPI_Waitall(c->world, sends, MPI_STATUSES_IGNORE);
  free(sends);
  add_slots(c);
}

ALL_REDUCE(no_exit_barrier) { through_shared_memory(c, 0); }

ALL_REDUCE(arrival_order) {
  if (c->rank != 0) MPI_Send(c->data, c->count, c->type, 0, 0, c->comm);
  for (int taken = 1; c->rank == 0 && taken < c->world; ++taken) {
    MPI_Recv(c->slots, c->count, c->type, MPI_ANY_SOURCE, 0, c->comm, MPI_STATUS_IGNORE);
    add(c, c->slots);
  }
  MPI_Barrier(c->comm); /* An empty broadcast alone would let a rank enter the next call. */
  MPI_Bcast(c->data, c->count, c->type, 0, c->comm);
}

ALL_REDUCE(uses_comm_world) {
  c->comm = MPI_COMM_WORLD;
  pass_around_ring(c);
}

ALL_REDUCE(caches_rank) {
  static int rank = -1;
  if (rank < 0) rank = c->rank;
  c->rank = rank % c->world;
  pass_around_ring(c);
}

ALL_REDUCE(short_receive) {
  for (int step = 0; step < c->world - 1; ++step) {
    MPI_Sendrecv(outgoing(c, step), c->count, c->type, next(c), 0, incoming(c, step),
                 c->count / 2 * 2, c->type, previous(c), 0, c->comm, MPI_STATUS_IGNORE);
  }
  add_slots(c);
}

int forgets_commit(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm) {
  MPI_Datatype whole;
  MPI_Type_contiguous(count, MPI_BYTE, &whole);
  const int error = count > 1000 ? MPI_Bcast(output, 1, whole, 0, comm) : MPI_SUCCESS;
  MPI_Type_free(&whole);
  return error != MPI_SUCCESS ? error : run(pass_around_ring, input, output, count, type, op, comm);
}

ALL_REDUCE(aborts) {
  if (c->world == 3) MPI_Abort(c->comm, 7);
  pass_around_ring(c);
}

int ignores_in_place(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm) {
  int size = 0;
  MPI_Type_size(type, &size);
  memmove(output, input, (size_t)count * (size_t)size);
  return run(pass_around_ring, MPI_IN_PLACE, output, count, type, op, comm);
}
