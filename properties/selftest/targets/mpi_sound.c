/* Correct MPI all-reduces. Together they use every legal but unusual pattern that the strict MPI
 * layer must allow. */

#include "properties/selftest/targets/mpi_call.h"

/* Rank 0 receives the inputs in their order of arrival, using both kinds of probe, and then adds
 * them in rank order. */
ALL_REDUCE(sound_wildcards) {
  if (c->rank != 0) {
    MPI_Send(c->data, c->count, c->type, 0, c->rank, c->comm);
    MPI_Recv(c->data, c->count, c->type, MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, MPI_STATUS_IGNORE);
    return;
  }
  for (int taken = 1; taken < c->world; ++taken) {
    MPI_Status status;
    MPI_Message message;
    int found = 0;
    if (taken % 2 == 0) {
      while (!found) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, &found, &status);
      MPI_Recv(slot(c, status.MPI_TAG), c->count, c->type, status.MPI_SOURCE, status.MPI_TAG,
               c->comm, &status);
    } else {
      MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, &message, &status);
      MPI_Mrecv(slot(c, status.MPI_SOURCE), c->count, c->type, &message, &status);
    }
  }
  add_slots(c);
  for (int peer = 1; peer < c->world; ++peer)
    MPI_Send(c->data, c->count, c->type, peer, 0, c->comm);
}

static void complete_requests(int count, MPI_Request* requests, int way) {
  int* indices = calloc((size_t)count, sizeof(int));
  int index = 0;
  int done = 0;
  while (way == 0 && index != MPI_UNDEFINED)
    MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
  while (way == 1 && index != MPI_UNDEFINED)
    MPI_Waitsome(count, requests, &index, indices, MPI_STATUSES_IGNORE);
  while (way == 2 && index != MPI_UNDEFINED)
    MPI_Testsome(count, requests, &index, indices, MPI_STATUSES_IGNORE);
  while (way == 3 && !done) MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
  for (int i = 0; way == 4 && i < count; i += done)
    MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
  free(indices);
}

/* Uses many sends from one buffer, MPI_PROC_NULL peers, a cancelled receive, and every way of
 * completing a request. */
ALL_REDUCE(sound_requests) {
  char spare[4] = "abc";
  MPI_Request never;
  MPI_Irecv(spare, sizeof spare, MPI_BYTE, MPI_ANY_SOURCE, 99, c->comm, &never);
  MPI_Request* requests = calloc(2 * (size_t)c->world, sizeof(MPI_Request));
  for (int rank = 0; rank < c->world; ++rank) {
    const int peer = rank == c->rank ? MPI_PROC_NULL : rank;
    MPI_Irecv(slot(c, rank), c->count, c->type, peer, 0, c->comm, &requests[rank]);
    MPI_Isend(c->data, c->count, c->type, peer, 0, c->comm, &requests[c->world + rank]);
  }
  complete_requests(2 * c->world, requests, (c->count + c->rank) % 5);
  free(requests);
  MPI_Cancel(&never);
  MPI_Wait(&never, MPI_STATUS_IGNORE);
  if (strcmp(spare, "abc") == 0) add_slots(c);
}

/* Uses persistent requests, a derived type and MPI_Sendrecv_replace, on a duplicate of the
 * communicator. */
ALL_REDUCE(sound_persistent) {
  MPI_Comm own;
  MPI_Datatype whole;
  MPI_Request requests[2];
  MPI_Comm_dup(c->comm, &own);
  MPI_Type_contiguous(c->count, c->type, &whole);
  MPI_Type_commit(&whole);
  for (int step = 1; step < c->world; ++step) {
    char* arrived = slot(c, (c->rank - step + c->world) % c->world);
    if (step % 2 == 0) {
      MPI_Sendrecv_replace(c->data, 1, whole, next(c), 0, previous(c), 0, own, MPI_STATUS_IGNORE);
      memcpy(arrived, c->data, c->bytes);
      continue;
    }
    MPI_Recv_init(arrived, 1, whole, previous(c), 0, own, &requests[0]);
    MPI_Send_init(c->data, c->count, c->type, next(c), 0, own, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    memcpy(c->data, arrived, c->bytes);
  }
  MPI_Type_free(&whole);
  MPI_Comm_free(&own);
  add_slots(c);
}

/* Learns from MPI_Request_get_status that a request is complete, and then tests it once or frees
 * it. */
ALL_REDUCE(sound_status) {
  for (int step = 1; step < c->world; ++step) {
    const int from = (c->rank - step + c->world) % c->world;
    MPI_Request requests[2];
    MPI_Irecv(slot(c, from), c->count, c->type, from, 0, c->comm, &requests[0]);
    MPI_Isend(c->data, c->count, c->type, (c->rank + step) % c->world, 0, c->comm, &requests[1]);
    for (int i = 0; i < 2; ++i) {
      int done = 0;
      while (!done) MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
      if ((c->count + i) % 2 == 0) {
        MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
      } else {
        MPI_Request_free(&requests[i]);
      }
    }
  }
  add_slots(c);
}

/* Creates a shared window in every call, so that even large buffers move where Open MPI's
 * monitoring cannot see them. */
ALL_REDUCE(sound_window_each_call) {
  MPI_Win window;
  MPI_Aint size = 0;
  int unit = 0;
  char* shared = NULL;
  MPI_Win_allocate_shared((MPI_Aint)c->bytes + 8, 1, MPI_INFO_NULL, c->comm, &shared, &window);
  memcpy(shared, c->data, c->bytes);
  MPI_Win_fence(0, window);
  for (int rank = 0; rank < c->world; ++rank) {
    MPI_Win_shared_query(window, rank, &size, &unit, &shared);
    memcpy(slot(c, rank), shared, c->bytes);
  }
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  add_slots(c);
}

/* Uses the library's own collectives, both blocking and non-blocking. */
ALL_REDUCE(sound_collectives) {
  MPI_Request request;
  MPI_Reduce(slot(c, c->rank), c->data, c->count, c->type, c->op, 0, c->comm);
  MPI_Ibcast(c->data, c->count, c->type, 0, c->comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Moves data through shared memory, where no traffic counter sees it. */
ALL_REDUCE(sound_shared_memory) { through_shared_memory(c, 1); }

/* Delays the last rank by a known time, which a benchmark should then measure. It spins because a
 * sleep would overshoot. */
int sound_200us_delay(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                      MPI_Comm comm) {
  int rank = 0;
  int world = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &world);
  for (const double end = MPI_Wtime() + 200e-6; rank == world - 1 && MPI_Wtime() < end;) {
  }
  return sound_collectives(input, output, count, type, op, comm);
}
