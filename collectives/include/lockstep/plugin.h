/* Lockstep's C interface for collectives that are tested as black boxes. A plug-in is a shared
 * library that defines lockstep_plugin_targets. Each rank is a process of its own. Calls into a
 * plug-in never overlap, but they may come from different threads. They must not throw.
 *
 * Later versions only add fields at the ends of these structs and values to these enums, so a
 * plug-in built with this header keeps working. */
#ifndef LOCKSTEP_PLUGIN_H
#define LOCKSTEP_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKSTEP_PLUGIN_VERSION 4

/* Makes a set from the values of an enum: LOCKSTEP_BIT(LOCKSTEP_F32) | LOCKSTEP_BIT(LOCKSTEP_F64).
 */
#define LOCKSTEP_BIT(value) (UINT32_C(1) << (value))

enum lockstep_collective {
  LOCKSTEP_ALL_REDUCE,
  LOCKSTEP_REDUCE_SCATTER,
  LOCKSTEP_ALL_GATHER,
  LOCKSTEP_BROADCAST,
  /* The rest are since version 4. */
  LOCKSTEP_ALL_TO_ALL, /* share j of rank i's input becomes share i of rank j's output */
  LOCKSTEP_REDUCE,     /* here and in a gather, only the root may write its output */
  LOCKSTEP_GATHER,
  LOCKSTEP_SCATTER,
  LOCKSTEP_SEND_RECV /* each rank's input becomes the output of rank (rank + 1) % world */
};

enum lockstep_dtype {
  LOCKSTEP_I8,
  LOCKSTEP_U8,
  LOCKSTEP_I16,
  LOCKSTEP_U16,
  LOCKSTEP_I32,
  LOCKSTEP_U32,
  LOCKSTEP_I64,
  LOCKSTEP_U64,
  LOCKSTEP_F16,
  LOCKSTEP_BF16,
  LOCKSTEP_F32,
  LOCKSTEP_F64,
  LOCKSTEP_F8E4M3, /* since version 3; results saturate in both of these */
  LOCKSTEP_F8E5M2
};

enum lockstep_op { LOCKSTEP_SUM, LOCKSTEP_PROD, LOCKSTEP_MIN, LOCKSTEP_MAX, LOCKSTEP_AVG };

enum lockstep_memory { LOCKSTEP_HOST_MEMORY, LOCKSTEP_DEVICE_MEMORY };

/* A broken promise is a violation. Without the promise, the same behaviour is a warning. */
enum lockstep_promise {
  LOCKSTEP_REPEATABLE,       /* the same inputs give the same bits every time */
  LOCKSTEP_EXACT_ARITHMETIC, /* integer overflow wraps, and subnormals are kept */
  /* Since version 4. Without this one, all-to-all and send-recv are called only out of place. */
  LOCKSTEP_EXCHANGES_IN_PLACE
};

enum lockstep_status {
  LOCKSTEP_OK,
  LOCKSTEP_UNSUPPORTED, /* the call is counted as skipped; all ranks must agree on it */
  LOCKSTEP_FAILED
};

/* How the ranks find each other. It stays valid until destroy returns. */
typedef struct lockstep_bootstrap {
  int32_t rank;
  int32_t world;
  /* Collective: puts each rank's `bytes` bytes (at most 64 KiB, the same number on all ranks) into
   * `all`, in rank order. It travels over Lockstep's control sockets. Returns a lockstep_status. */
  int (*all_gather)(const struct lockstep_bootstrap* self, const void* mine, void* all,
                    size_t bytes);
  void* context; /* for Lockstep's own use */
} lockstep_bootstrap;

/* `count` is one rank's share if a buffer has a share for each rank. In place, `input` equals
 * `output`, or the smaller buffer is this rank's share of the larger. */
typedef struct lockstep_call {
  int32_t collective;
  int32_t dtype;
  int32_t op;   /* used only by all-reduce, reduce-scatter and reduce */
  int32_t root; /* used only by broadcast, reduce, gather and scatter */
  int32_t in_place;
  size_t count;
  const void* input;
  void* output;
  void* stream; /* with device memory, the cudaStream_t to queue the work on; else null */
} lockstep_call;

typedef struct lockstep_target {
  uint32_t version; /* LOCKSTEP_PLUGIN_VERSION */
  const char* name;
  uint32_t collectives; /* a set of lockstep_collective */
  uint32_t dtypes;      /* a set of lockstep_dtype */
  uint32_t ops;         /* a set of lockstep_op */
  uint32_t promises;    /* a set of lockstep_promise */
  int32_t memory;       /* a lockstep_memory */
  int32_t least_world;  /* 0 for no limit */
  int32_t most_world;   /* 0 for no limit */
  size_t most_count;    /* 0 for no limit */

  /* All ranks call create and run, and both return a lockstep_status. With host memory, run returns
   * when this rank's output is complete and its input is free to change. */
  int (*create)(const lockstep_bootstrap* bootstrap, void** state);
  int (*run)(void* state, const lockstep_call* call);
  void (*destroy)(void* state);    /* may be null */
  const char* (*last_error)(void); /* why this thread's last call failed; may be null */

  /* Since version 2. Lockstep makes no call outside these limits, and 0 means no limit. */
  uint32_t worlds;       /* a set of world sizes up to 31: LOCKSTEP_BIT(2) | LOCKSTEP_BIT(4) */
  size_t count_multiple; /* `count` is a multiple of this */
  size_t size_multiple;  /* `count` elements take a multiple of this many bytes */
  size_t alignment;      /* of `input` and `output`, in bytes; a power of two */

  /* Since version 3. These declare a compressed target, as --lossy and --roundings do. */
  const char* lossy; /* the format on the wire, such as "int8:128"; null for an exact target */
  int32_t roundings; /* the most times that any one input is rounded to it; 0 for the default */
} lockstep_target;

/* The plug-in's targets, ending with a null pointer. */
__attribute__((visibility("default"))) const lockstep_target* const* lockstep_plugin_targets(void);

#ifdef __cplusplus
}
#endif

#endif
