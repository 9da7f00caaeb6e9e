/* Every collective on i32, over the bootstrap, in plug-ins of two versions. If CALL_LOG names a
 * file, rank 0 adds a line to it for each call. */

#include <lockstep/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { max_ranks = 4, max_count = 1024 };

static int create(const lockstep_bootstrap* bootstrap, void** state) {
  *state = (void*)bootstrap;
  return LOCKSTEP_OK;
}

static void log_call(const lockstep_call* call) {
  const char* path = getenv("CALL_LOG");
  FILE* log = path != NULL ? fopen(path, "a") : NULL;
  if (log == NULL) return;
  fprintf(log, "input at %d, output at %d\n", (int)((uintptr_t)call->input % 64),
          (int)((uintptr_t)call->output % 64));
  fclose(log);
}

static int run(void* state, const lockstep_call* call) {
  static uint32_t all[max_ranks * max_ranks * max_count];
  const lockstep_bootstrap* bootstrap = state;
  const int kind = call->collective;
  const size_t world = (size_t)bootstrap->world;
  const size_t rank = (size_t)bootstrap->rank;
  const size_t root = (size_t)call->root;
  const size_t count = call->count;
  const int takes_shares =
      kind == LOCKSTEP_REDUCE_SCATTER || kind == LOCKSTEP_ALL_TO_ALL || kind == LOCKSTEP_SCATTER;
  const int gives_shares =
      kind == LOCKSTEP_ALL_GATHER || kind == LOCKSTEP_ALL_TO_ALL || kind == LOCKSTEP_GATHER;
  const int sums =
      kind == LOCKSTEP_ALL_REDUCE || kind == LOCKSTEP_REDUCE_SCATTER || kind == LOCKSTEP_REDUCE;
  if (call->in_place && (kind == LOCKSTEP_ALL_TO_ALL || kind == LOCKSTEP_SEND_RECV)) abort();
  if (rank == 0) log_call(call);

  const size_t length = takes_shares ? world * count : count;
  const int status = bootstrap->all_gather(bootstrap, call->input, all, length * sizeof all[0]);
  if ((kind == LOCKSTEP_REDUCE || kind == LOCKSTEP_GATHER) && rank != root) return status;
  const uint32_t* mine = all + (takes_shares ? rank * count : 0);
  const size_t sender = kind == LOCKSTEP_SEND_RECV ? (rank + world - 1) % world : root;
  uint32_t* output = call->output;
  for (size_t i = 0; i < (gives_shares ? world * count : count); ++i) {
    output[i] = mine[(gives_shares ? i / count : sender) * length + i % count];
    if (!sums) continue;
    output[i] = 0;
    for (size_t from = 0; from < world; ++from) output[i] += mine[from * length + i];
  }
  return status;
}

static int run_late_on_rank_1(void* state, const lockstep_call* call) {
  const int status = run(state, call);
  if (((const lockstep_bootstrap*)state)->rank == 1) usleep(20000);
  return status;
}

#define TARGET(VERSION, NAME, RUN)                                                   \
  {                                                                                  \
    .version = (VERSION), .name = (NAME), .collectives = ~0U,                        \
    .dtypes = LOCKSTEP_BIT(LOCKSTEP_I32), .ops = LOCKSTEP_BIT(LOCKSTEP_SUM),         \
    .most_world = max_ranks, .most_count = max_count, .create = create, .run = (RUN) \
  }

const lockstep_target* const* lockstep_plugin_targets(void) {
  static const lockstep_target targets[] = {TARGET(4, "all", run), TARGET(3, "older", run),
                                            TARGET(4, "late", run_late_on_rank_1)};
  static const lockstep_target* const list[] = {&targets[0], &targets[1], &targets[2], NULL};
  return list;
}
