/* Targets that declare limits. They work through the bootstrap, and abort on any call that is
 * outside the limits that they are meant to have. */

#include <lockstep/plugin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { max_ranks = 8, max_count = 1001 };

static int create(const lockstep_bootstrap* bootstrap, void** state) {
  *state = (void*)bootstrap;
  return LOCKSTEP_OK;
}

static size_t bytes_of(const lockstep_call* call) {
  return call->count * (call->dtype == LOCKSTEP_F32 ? 4 : 1);
}

/* Sums f32 or u8, or gathers. */
static int run(void* state, const lockstep_call* call) {
  static float all[max_ranks * max_count];
  const lockstep_bootstrap* bootstrap = state;
  const size_t world = (size_t)bootstrap->world;
  const int status = bootstrap->all_gather(bootstrap, call->input, all, bytes_of(call));
  if (call->collective == LOCKSTEP_ALL_GATHER) {
    memcpy(call->output, all, world * bytes_of(call));
    return status;
  }
  uint8_t* bytes = (uint8_t*)all;
  for (size_t at = call->count; at < world * call->count; ++at) {
    if (call->dtype == LOCKSTEP_F32) {
      all[at % call->count] += all[at];
    } else {
      bytes[at % call->count] = (uint8_t)(bytes[at % call->count] + bytes[at]);
    }
  }
  memcpy(call->output, all, bytes_of(call));
  return status;
}

static int is_aligned(const lockstep_call* call) {
  return ((uintptr_t)call->input | (uintptr_t)call->output) % 64 == 0;
}

static int run_within_limits(void* state, const lockstep_call* call) {
  const int world = ((const lockstep_bootstrap*)state)->world;
  if ((world != 2 && world != 4) || call->count % 3 != 0 || bytes_of(call) % 16 != 0 ||
      !is_aligned(call))
    abort();
  return run(state, call);
}

static int spoil_long_calls(void* state, const lockstep_call* call) {
  const int status = run_within_limits(state, call);
  if (bytes_of(call) > 400) memset((char*)call->output + 400, 0x11, 4);
  return status;
}

/* This one declares nothing, and relies on the flags. */
static int run_within_flags(void* state, const lockstep_call* call) {
  if (call->count % 5 != 0 || call->count < 12 || !is_aligned(call)) abort();
  return run(state, call);
}

#define BIT LOCKSTEP_BIT
#define TARGET(VERSION, NAME, RUN)                                          \
  .version = (VERSION), .name = (NAME), .create = create, .run = (RUN),     \
  .collectives = BIT(LOCKSTEP_ALL_REDUCE) | BIT(LOCKSTEP_ALL_GATHER),       \
  .dtypes = BIT(LOCKSTEP_F32) | BIT(LOCKSTEP_U8), .ops = BIT(LOCKSTEP_SUM), \
  .most_world = max_ranks, .most_count = max_count
#define LIMITS .worlds = BIT(2) | BIT(4), .count_multiple = 3, .size_multiple = 16, .alignment = 64

/* Returns a struct as long as version 1's, just before a page that faults when it is read. */
static const lockstep_target* version_1_target(void) {
  static const lockstep_target whole = {TARGET(1, "version-1", run)};
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t bytes = offsetof(lockstep_target, worlds);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
  return memcpy(pages + page - bytes, &whole, bytes);
}

const lockstep_target* const* lockstep_plugin_targets(void) {
  static const lockstep_target targets[] = {
      {TARGET(2, "sound", run_within_limits), LIMITS},
      {TARGET(2, "faulty", spoil_long_calls), LIMITS},
      {TARGET(2, "undeclared", run_within_flags)},
      {TARGET(2, "only-worlds", run), .worlds = BIT(3)},
      {TARGET(2, "odd-alignment", run), .alignment = 24},
      {TARGET(2, "world-of-none", run), .worlds = 3},
      {TARGET(2, "world-too-large", run), .worlds = BIT(16)},
      {TARGET(2, "huge-multiple", run), .size_multiple = SIZE_MAX},
      {TARGET(2, "no-count-fits", run), .count_multiple = 2000}};
  enum { count = sizeof targets / sizeof targets[0] };
  static const lockstep_target* list[count + 2];
  for (size_t i = 0; i < count; ++i) list[i] = &targets[i];
  list[count] = version_1_target();
  return list;
}
