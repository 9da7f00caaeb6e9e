/* The smallest useful plug-in: an all-reduce that sums floats. Every rank gathers all the inputs
 * through Lockstep's bootstrap channel and adds them in rank order. A real plug-in would use that
 * channel only to exchange addresses, and would move the data over its own transport. */
#include <lockstep/plugin.h>

enum { MAX_RANKS = 8, MAX_COUNT = 16384 }; /* The channel carries 64 KiB from each rank. */

static const lockstep_bootstrap* peers;
static float inputs[MAX_RANKS * MAX_COUNT];

static int create(const lockstep_bootstrap* bootstrap, void** state) {
  peers = bootstrap;
  *state = NULL; /* Each rank is a process of its own, so static variables are enough. */
  return LOCKSTEP_OK;
}

static int run(void* state, const lockstep_call* call) {
  (void)state;
  const int status = peers->all_gather(peers, call->input, inputs, call->count * sizeof(float));
  if (status != LOCKSTEP_OK) return status;
  float* output = call->output;
  for (size_t i = 0; i < call->count; ++i) {
    float sum = 0;
    for (size_t rank = 0; rank < (size_t)peers->world; ++rank)
      sum += inputs[rank * call->count + i];
    output[i] = sum;
  }
  return LOCKSTEP_OK;
}

const lockstep_target* const* lockstep_plugin_targets(void) {
  static const lockstep_target target = {.version = LOCKSTEP_PLUGIN_VERSION,
                                         .name = "minimal",
                                         .collectives = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE),
                                         .dtypes = LOCKSTEP_BIT(LOCKSTEP_F32),
                                         .ops = LOCKSTEP_BIT(LOCKSTEP_SUM),
                                         .most_world = MAX_RANKS,
                                         .most_count = MAX_COUNT,
                                         .create = create,
                                         .run = run};
  static const lockstep_target* const targets[] = {&target, NULL};
  return targets;
}
