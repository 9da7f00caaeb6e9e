/* Plug-ins that work over the bootstrap all-gather. The target "chosen" has the faults and gaps
 * that FAULTS names, and keeps a log of its own of what it ran and what it got wrong. */

#include <lockstep/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { piece_bytes = 65536 };

static int create(const lockstep_bootstrap* bootstrap, void** state) {
  *state = (void*)bootstrap;
  return LOCKSTEP_OK;
}

static int create_slowly(const lockstep_bootstrap* bootstrap, void** state) {
  const struct timespec time = {1, 500000000};
  nanosleep(&time, NULL);
  return create(bootstrap, state);
}

static size_t size_of(int32_t dtype) {
  return dtype == LOCKSTEP_BF16 ? 2 : dtype == LOCKSTEP_F32 ? 4 : 8;
}

/* Sums of floats and doubles, and sums or maxima of u64. */
static void reduce(const lockstep_call* call, void* out, const void* in, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (call->dtype == LOCKSTEP_F32) ((float*)out)[i] += ((const float*)in)[i];
    if (call->dtype == LOCKSTEP_F64) ((double*)out)[i] += ((const double*)in)[i];
    if (call->dtype != LOCKSTEP_U64) continue;
    uint64_t* ours = (uint64_t*)out + i;
    const uint64_t theirs = ((const uint64_t*)in)[i];
    *ours = call->op == LOCKSTEP_SUM ? *ours + theirs : *ours > theirs ? *ours : theirs;
  }
}

static int right(void* state, const lockstep_call* call) {
  const lockstep_bootstrap* bootstrap = state;
  const size_t world = (size_t)bootstrap->world;
  const size_t bytes = call->count * size_of(call->dtype);
  const int broadcasts = call->collective == LOCKSTEP_BROADCAST;
  char* all = malloc(world * piece_bytes);
  for (size_t at = 0; at < bytes; at += piece_bytes) {
    const size_t length = bytes - at < piece_bytes ? bytes - at : piece_bytes;
    char* out = (char*)call->output + at;
    bootstrap->all_gather(bootstrap, (const char*)call->input + at, all, length);
    memcpy(out, all + (broadcasts ? (size_t)call->root : 0) * length, length);
    for (size_t rank = 1; !broadcasts && rank < world; ++rank)
      reduce(call, out, all + rank * length, length / size_of(call->dtype));
  }
  free(all);
  return LOCKSTEP_OK;
}

static int no_all_reduce(void* state, const lockstep_call* call) {
  return call->collective == LOCKSTEP_ALL_REDUCE ? LOCKSTEP_UNSUPPORTED : right(state, call);
}

static int zero_bf16(void* state, const lockstep_call* call) {
  if (call->dtype != LOCKSTEP_BF16) return right(state, call);
  memset(call->output, 0, call->count * 2);
  return LOCKSTEP_OK;
}

static int has(const char* fault) {
  const char* faults = getenv("FAULTS");
  return faults != NULL && strstr(faults, fault) != NULL;
}

static void log_line(const char* line) {
  static FILE* file;
  if (file == NULL) file = fopen("calls.log", "a");
  if (file == NULL || fputs(line, file) < 0 || fflush(file) != 0) abort();
}

static int chosen(void* state, const lockstep_call* call) {
  const lockstep_bootstrap* bootstrap = state;
  const int world = bootstrap->world;
  const int reduces = call->collective == LOCKSTEP_ALL_REDUCE;
  const int takes_max = reduces && call->op == LOCKSTEP_MAX;
  if ((takes_max && (call->dtype != LOCKSTEP_U64 || has("lacks-max"))) ||
      (has("lacks-3-ranks") && world == 3) ||
      (has("lacks-f64-sums") && reduces && call->dtype == LOCKSTEP_F64) ||
      (has("lacks-all-reduce") && reduces)) {
    return LOCKSTEP_UNSUPPORTED;
  }
  const int crashes = has("crashes-in-place") && call->in_place && call->count % 2 == 1;
  const int fails = has("fails-when-empty") && call->count == 0;
  /* Sums of u64 may overflow, which would make a wrong value only a warning. */
  const int is_wrong =
      call->count > 0 && (!reduces || takes_max) &&
      ((has("wrong-on-4-ranks") && world == 4) || (has("wrong-at-fives") && call->count % 5 == 0));
  const int changes_input =
      has("changes-f64-input") && call->dtype == LOCKSTEP_F64 && !call->in_place && call->count > 0;
  char line[64];
  snprintf(line, sizeof line, "ran %d %d %d %d %d\n", world, call->collective, call->dtype,
           reduces ? call->op : -1, call->count > 0);
  if (bootstrap->rank == 0) log_line(line);
  if (crashes || fails || is_wrong || changes_input) log_line("violation\n");
  if (crashes) abort();
  if (fails) return LOCKSTEP_FAILED;

  right(state, call);
  if (is_wrong) memset(call->output, 0x11, size_of(call->dtype));
  if (changes_input) *(unsigned char*)call->input ^= 1;
  /* This one is only a warning. */
  for (uint32_t* bits = call->output; has("flushes") && reduces && call->dtype == LOCKSTEP_F32 &&
                                      bits < (uint32_t*)call->output + call->count;
       ++bits) {
    if ((*bits & 0x7f800000) == 0) *bits = 0;
  }
  return LOCKSTEP_OK;
}

static void crash_in_destroy(void* state) {
  (void)state;
  abort();
}

static void hang_in_destroy(void* state) {
  while (((const lockstep_bootstrap*)state)->rank == 1) sleep(1);
}

#define BIT LOCKSTEP_BIT
#define TARGET(NAME, RUN)                                           \
  .version = LOCKSTEP_PLUGIN_VERSION, .name = (NAME), .run = (RUN), \
  .collectives = BIT(LOCKSTEP_ALL_REDUCE) | BIT(LOCKSTEP_BROADCAST)
#define SUMS(TYPES) .ops = BIT(LOCKSTEP_SUM), .dtypes = (TYPES)

const lockstep_target* const* lockstep_plugin_targets(void) {
  static const lockstep_target targets[] = {
      {TARGET("no-all-reduce", no_all_reduce), SUMS(BIT(LOCKSTEP_F32)), .create = create},
      {TARGET("up-to-4", right), SUMS(BIT(LOCKSTEP_F32)), .create = create, .most_world = 4},
      {TARGET("slow-create", right), SUMS(BIT(LOCKSTEP_F32)), .create = create_slowly},
      {TARGET("zero-bf16", zero_bf16), SUMS(BIT(LOCKSTEP_F32) | BIT(LOCKSTEP_BF16)),
       .create = create},
      {TARGET("chosen", chosen), .ops = BIT(LOCKSTEP_SUM) | BIT(LOCKSTEP_MAX), .create = create,
       .dtypes = BIT(LOCKSTEP_F32) | BIT(LOCKSTEP_F64) | BIT(LOCKSTEP_U64), .most_count = 5000},
      {TARGET("crash-in-destroy", right), SUMS(BIT(LOCKSTEP_F32)), .create = create,
       .destroy = crash_in_destroy},
      {TARGET("hang-in-destroy", right), SUMS(BIT(LOCKSTEP_F32)), .create = create,
       .destroy = hang_in_destroy}};
  static const lockstep_target* const list[] = {targets,     targets + 1, targets + 2, targets + 3,
                                                targets + 4, targets + 5, targets + 6, NULL};
  return list;
}
