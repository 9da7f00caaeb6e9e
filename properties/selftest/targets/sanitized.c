/* This file is built with AddressSanitizer, which alone can see an overrun on the stack. */

#include "properties/selftest/targets/mpi_call.h"

ALL_REDUCE(overruns_stack) {
  char small[40];
  if (c->count <= 11 && c->type == MPI_FLOAT) {
    memcpy(small, c->data, c->bytes);
    memcpy(slot(c, c->rank), small, c->bytes);
  }
  pass_around_ring(c);
}
