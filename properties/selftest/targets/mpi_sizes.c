/* All-reduces that change with the size of the buffer or of the world. No fixed count of the sweep
 * meets the faults at their thresholds. */

#include "properties/selftest/targets/mpi_call.h"

enum { small_bytes = 6120, segment = 23456, table_ranks = 8, max_buffer_bytes = 48 << 20 };

static void in_segments(const Call* c) {
  for (int first = 0; first < c->count; first += segment)
    reduce_and_broadcast(c, first, c->count - first < segment ? c->count - first : segment);
}

ALL_REDUCE(sound_size_switch) { c->bytes < small_bytes ? pass_around_ring(c) : in_segments(c); }

ALL_REDUCE(gap_at_threshold) {
  if (c->bytes < small_bytes) pass_around_ring(c);
  if (c->bytes > small_bytes) reduce_and_broadcast(c, 0, c->count);
}

ALL_REDUCE(drops_full_last_segment) {
  const int segments = (c->count + segment - 1) / segment;
  for (int i = 0; i < segments; ++i)
    reduce_and_broadcast(c, i * segment, i + 1 < segments ? segment : c->count % segment);
}

ALL_REDUCE(eight_ranks_at_most) {
  if (c->rank >= table_ranks) memset(c->data, 0, c->bytes);
  reduce_and_broadcast(c, 0, c->count);
}

ALL_REDUCE(stops_at_48_mib) {
  const int most = (int)(max_buffer_bytes / element_size(c));
  reduce_and_broadcast(c, 0, c->count < most ? c->count : most);
}
