/* A plug-in in plain C. It sums i32 through the bootstrap, which is slow but needs nothing else. */

#include <lockstep/plugin.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { max_ranks = 4, max_count = 4096 };

static int create(const lockstep_bootstrap* bootstrap, void** state) {
  *state = (void*)bootstrap;
  return LOCKSTEP_OK;
}

static int run(void* state, const lockstep_call* call) {
  static uint32_t all[max_ranks * max_count];
  const lockstep_bootstrap* bootstrap = state;
  const int status =
      bootstrap->all_gather(bootstrap, call->input, all, call->count * sizeof all[0]);
  uint32_t* output = call->output;
  for (size_t i = 0; i < call->count; ++i) {
    output[i] = 0;
    for (size_t rank = 0; rank < (size_t)bootstrap->world; ++rank)
      output[i] += all[rank * call->count + i];
  }
  return status;
}

static int run_slowly(void* state, const lockstep_call* call) {
  poll(NULL, 0, 50);
  return run(state, call);
}

/* Rank 1 starts a daemon and never joins the bootstrap. */
static int create_and_hang(const lockstep_bootstrap* bootstrap, void** state) {
  char all[max_ranks];
  (void)state;
  if (bootstrap->rank != 1) return bootstrap->all_gather(bootstrap, "", all, 1);
  if (fork() == 0) setsid();
  for (;;) pause();
}

/* Sums u8 with saturation, which is only a warning. From its third call on, it also changes its
 * input. */
static int saturate_then_break(void* state, const lockstep_call* call) {
  static uint8_t all[max_ranks * max_count];
  static int calls;
  const lockstep_bootstrap* bootstrap = state;
  const int status = bootstrap->all_gather(bootstrap, call->input, all, call->count);
  uint8_t* output = call->output;
  for (size_t i = 0; i < call->count; ++i) {
    int sum = 0;
    for (size_t rank = 0; rank < (size_t)bootstrap->world; ++rank)
      sum += all[rank * call->count + i];
    output[i] = (uint8_t)(sum > 255 ? 255 : sum);
  }
  if (++calls >= 3) *(uint8_t*)call->input ^= 1;
  return status;
}

#define TARGET(NAME, MEMORY, CREATE, DTYPE, RUN)                                     \
  {                                                                                  \
    .version = LOCKSTEP_PLUGIN_VERSION, .name = (NAME),                              \
    .collectives = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE), .dtypes = LOCKSTEP_BIT(DTYPE), \
    .ops = LOCKSTEP_BIT(LOCKSTEP_SUM), .memory = (MEMORY), .most_world = max_ranks,  \
    .most_count = max_count, .create = (CREATE), .run = (RUN)                        \
  }

const lockstep_target* const* lockstep_plugin_targets(void) {
  static const lockstep_target targets[] = {
      TARGET("sound", LOCKSTEP_HOST_MEMORY, create, LOCKSTEP_I32, run),
      TARGET("on-device", LOCKSTEP_DEVICE_MEMORY, create, LOCKSTEP_I32, run),
      TARGET("forks-and-hangs", LOCKSTEP_HOST_MEMORY, create_and_hang, LOCKSTEP_I32, run),
      TARGET("saturates-then-breaks", LOCKSTEP_HOST_MEMORY, create, LOCKSTEP_U8,
             saturate_then_break),
      TARGET("slow", LOCKSTEP_HOST_MEMORY, create, LOCKSTEP_I32, run_slowly)};
  static const lockstep_target* const list[] = {&targets[0], &targets[1], &targets[2],
                                                &targets[3], &targets[4], NULL};
  return list;
}
