/* All-reduces that work within each node first, and then between the nodes. The faulty ones are all
 * right on a single node. */

#include "properties/selftest/targets/mpi_call.h"

enum { window_slot_bytes = 1 << 16 };

/* The communicators of one all-reduce. They are kept as an attribute of the caller's. */
typedef struct {
  MPI_Comm node;
  MPI_Comm leaders; /* The first rank of each node. It is MPI_COMM_NULL on the others. */
  MPI_Win window;   /* A slot for each rank of the node, once it is needed. */
  int node_rank;
  int node_size;
  int nodes;
} Levels;

static int free_levels(MPI_Comm comm, int key, void* attribute, void* unused) {
  (void)key, (void)unused;
  Levels* levels = attribute;
  /* MPI frees the world's attributes when it can no longer be called. */
  if (comm != MPI_COMM_WORLD) {
    if (levels->window != MPI_WIN_NULL) MPI_Win_free(&levels->window);
    if (levels->leaders != MPI_COMM_NULL) MPI_Comm_free(&levels->leaders);
    MPI_Comm_free(&levels->node);
  }
  free(levels);
  return MPI_SUCCESS;
}

static MPI_Comm split_by_type(const Call* c) {
  MPI_Comm node;
  MPI_Comm_split_type(c->comm, MPI_COMM_TYPE_SHARED, c->rank, MPI_INFO_NULL, &node);
  return node;
}

/* Puts the ranks together whose processors' names agree in their first `length` letters. */
static MPI_Comm split_by_letters(const Call* c, size_t length) {
  char own[MPI_MAX_PROCESSOR_NAME] = {0};
  int own_length = 0;
  MPI_Get_processor_name(own, &own_length);
  char* all = malloc(sizeof own * (size_t)c->world);
  MPI_Allgather(own, sizeof own, MPI_CHAR, all, sizeof own, MPI_CHAR, c->comm);
  int first = 0;
  while (strncmp(own, all + sizeof own * (size_t)first, length) != 0) ++first;
  free(all);
  MPI_Comm node;
  MPI_Comm_split(c->comm, first, c->rank, &node);
  return node;
}

static MPI_Comm split_by_name(const Call* c) { return split_by_letters(c, MPI_MAX_PROCESSOR_NAME); }
static MPI_Comm split_by_prefix(const Call* c) { return split_by_letters(c, 4); }

static Levels* levels_of(const Call* c, MPI_Comm (*split)(const Call*)) {
  static int key = MPI_KEYVAL_INVALID;
  if (key == MPI_KEYVAL_INVALID)
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_levels, &key, NULL);
  Levels* levels = NULL;
  int found = 0;
  MPI_Comm_get_attr(c->comm, key, &levels, &found);
  if (found) return levels;
  levels = malloc(sizeof *levels);
  levels->node = split(c);
  levels->window = MPI_WIN_NULL;
  MPI_Comm_rank(levels->node, &levels->node_rank);
  MPI_Comm_size(levels->node, &levels->node_size);
  levels->nodes = levels->node_rank == 0;
  MPI_Comm_split(c->comm, levels->nodes ? 0 : MPI_UNDEFINED, c->rank, &levels->leaders);
  MPI_Allreduce(MPI_IN_PLACE, &levels->nodes, 1, MPI_INT, MPI_SUM, c->comm);
  MPI_Comm_set_attr(c->comm, key, levels);
  return levels;
}

/* Returns the same call on another communicator. */
static Call on(const Call* c, MPI_Comm comm) {
  Call part = *c;
  part.comm = comm;
  MPI_Comm_rank(comm, &part.rank);
  MPI_Comm_size(comm, &part.world);
  memcpy(slot(&part, part.rank), part.data, part.bytes);
  return part;
}

static void within_node(const Call* c, const Levels* levels) {
  Call node = on(c, levels->node);
  pass_around_ring(&node);
}

static void between_nodes(const Call* c, const Levels* levels) {
  if (levels->leaders == MPI_COMM_NULL) return;
  Call leaders = on(c, levels->leaders);
  pass_around_ring(&leaders);
}

static void from_leader(const Call* c, const Levels* levels) {
  for (int peer = 1; levels->node_rank == 0 && peer < levels->node_size; ++peer)
    MPI_Send(c->data, c->count, c->type, peer, 1, levels->node);
  if (levels->node_rank != 0)
    MPI_Recv(c->data, c->count, c->type, 0, 1, levels->node, MPI_STATUS_IGNORE);
}

static void two_levels(const Call* c, const Levels* levels) {
  within_node(c, levels);
  between_nodes(c, levels);
  from_leader(c, levels);
}

/* The ranks of a node put small buffers in a shared window, where their leader adds them. */
static void two_levels_with_window(const Call* c, Levels* levels) {
  char* shared = NULL;
  if (levels->window == MPI_WIN_NULL)
    MPI_Win_allocate_shared(window_slot_bytes, 1, MPI_INFO_NULL, levels->node, &shared,
                            &levels->window);
  if (c->bytes > window_slot_bytes) {
    two_levels(c, levels);
    return;
  }
  MPI_Aint size = 0;
  int unit = 0;
  MPI_Win_shared_query(levels->window, 0, &size, &unit, &shared);
  memcpy(shared + (size_t)levels->node_rank * window_slot_bytes, c->data, c->bytes);
  MPI_Barrier(levels->node);
  for (int rank = 1; levels->node_rank == 0 && rank < levels->node_size; ++rank)
    add(c, shared + (size_t)rank * window_slot_bytes);
  between_nodes(c, levels);
  from_leader(c, levels);
}

ALL_REDUCE(sound_two_levels) { two_levels(c, levels_of(c, split_by_type)); }

ALL_REDUCE(sound_node_windows) { two_levels_with_window(c, levels_of(c, split_by_name)); }

ALL_REDUCE(name_prefix_as_node) { two_levels_with_window(c, levels_of(c, split_by_prefix)); }

ALL_REDUCE(lone_rank_adds_twice) {
  const Levels* levels = levels_of(c, split_by_type);
  if (levels->node_size == 1 && c->world > 1) add(c, slot(c, c->rank));
  two_levels(c, levels);
}

/* A rank finds its node by dividing, and takes part only if that node exists. */
ALL_REDUCE(assumes_equal_nodes) {
  const Levels* levels = levels_of(c, split_by_type);
  if (c->rank / levels->node_size >= levels->nodes) memset(c->data, 0, c->bytes);
  two_levels(c, levels);
}

/* A rank keeps its leader's result only if its number lies in the block after the leader's. */
ALL_REDUCE(assumes_ranks_in_blocks) {
  const Levels* levels = levels_of(c, split_by_type);
  int leader = c->rank;
  MPI_Bcast(&leader, 1, MPI_INT, 0, levels->node);
  within_node(c, levels);
  between_nodes(c, levels);
  char* kept = slot(c, 0);
  memcpy(kept, c->data, c->bytes);
  from_leader(c, levels);
  if (c->rank - leader >= levels->node_size) memcpy(c->data, kept, c->bytes);
}
