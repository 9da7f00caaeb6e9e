/* A sum of floats that rounds each input to bf16, under several declarations. */
#include <string.h>

#include <lockstep/plugin.h>

enum { MAX_WORLD = 4, MAX_COUNT = 16384 };

static const lockstep_bootstrap* peers;
static uint32_t inputs[MAX_WORLD * MAX_COUNT];

static int create(const lockstep_bootstrap* bootstrap, void** state) {
  (void)state;
  peers = bootstrap;
  return LOCKSTEP_OK;
}

static float rounded(uint32_t bits) {
  const int is_nan = (bits & 0x7fffffff) > 0x7f800000;
  bits = is_nan ? 0x7fc00000 : (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static int run(void* state, const lockstep_call* call) {
  (void)state;
  const int status = peers->all_gather(peers, call->input, inputs, call->count * sizeof(float));
  for (size_t i = 0; i < call->count; ++i) {
    float sum = 0;
    uint32_t whole_sum = 0;
    for (size_t rank = 0; rank < (size_t)peers->world; ++rank) {
      sum += rounded(inputs[rank * call->count + i]);
      whole_sum += inputs[rank * call->count + i];
    }
    if (call->dtype == LOCKSTEP_F32) ((float*)call->output)[i] = sum;
    if (call->dtype == LOCKSTEP_I32) ((uint32_t*)call->output)[i] = whole_sum;
  }
  return status;
}

#define TARGET(NAME, TYPE, LOSSY)                                                        \
  static const lockstep_target NAME = {.version = LOCKSTEP_PLUGIN_VERSION,               \
                                       .name = #NAME,                                    \
                                       .collectives = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE), \
                                       .dtypes = LOCKSTEP_BIT(TYPE),                     \
                                       .ops = LOCKSTEP_BIT(LOCKSTEP_SUM),                \
                                       .most_world = MAX_WORLD,                          \
                                       .most_count = MAX_COUNT,                          \
                                       .create = create,                                 \
                                       .run = run,                                       \
                                       .lossy = (LOSSY)}

const lockstep_target* const* lockstep_plugin_targets(void) {
  TARGET(declared, LOCKSTEP_F32, "bf16");
  TARGET(undeclared, LOCKSTEP_F32, NULL);
  TARGET(malformed, LOCKSTEP_F32, "bf61");
  TARGET(integers, LOCKSTEP_I32, NULL);
  TARGET(unused, LOCKSTEP_I32, "bf16");
  static const lockstep_target* const all[] = {&declared, &undeclared, &malformed,
                                               &integers, &unused,     NULL};
  return all;
}
