/* A ring all-reduce that sends floats as 8-bit integers, with one scale for each block of 128. It
 * has MPI_Allreduce's signature, and does not depend on Lockstep. To check it:
 *
 *   mpicc -O3 -shared -fPIC examples/int8_ring.c -o libint8_ring.so
 *   lockstep check mpi:./libint8_ring.so:int8_ring --lossy int8:128
 */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 128, INFINITY_BITS = 0x7f800000 };
static const float highest_code = 127;

/* On the wire, each block is its largest magnitude as a float, and then a byte for each element. */
static size_t encoded_size(size_t count) {
  return count + (count + BLOCK - 1) / BLOCK * sizeof(float);
}

static size_t block_length(size_t count, size_t first) {
  return count - first < BLOCK ? count - first : BLOCK;
}

/* Compares the bits as integers. A NaN then counts as the largest value, and is not dropped. */
static int32_t largest_magnitude_bits(const float* values, size_t count) {
  int32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    int32_t bits = 0;
    memcpy(&bits, &values[i], sizeof bits);
    bits &= INT32_MAX;
    largest = bits > largest ? bits : largest;
  }
  return largest;
}

static void encode(const float* restrict values, size_t count, int8_t* restrict wire) {
  for (size_t first = 0; first < count; first += BLOCK) {
    const size_t length = block_length(count, first);
    const int32_t bits = largest_magnitude_bits(values + first, length);
    float largest = 0;
    memcpy(&largest, &bits, sizeof largest);
    memcpy(wire, &bits, sizeof bits);
    wire += sizeof bits;
    /* Codes of zero decode to 0 in a block that is too small to scale, and to NaN in one that holds
     * a NaN or an infinity. */
    if (largest < 0x1p-120F || bits >= INFINITY_BITS) {
      memset(wire, 0, length);
    } else {
      const float to_code = highest_code / largest;
      for (size_t i = 0; i < length; ++i) {
        const float code = values[first + i] * to_code;
        wire[i] = (int8_t)(code + (code < 0 ? -0.5F : 0.5F));
      }
    }
    wire += length;
  }
}

/* Adds the decoded values to `values`, or else replaces them. */
static void decode(const int8_t* restrict wire, size_t count, float* restrict values, int adds) {
  for (size_t first = 0; first < count; first += BLOCK) {
    const size_t length = block_length(count, first);
    float largest = 0;
    memcpy(&largest, wire, sizeof largest);
    wire += sizeof largest;
    const float step = largest / highest_code;
    for (size_t i = 0; i < length; ++i)
      values[first + i] = (adds ? values[first + i] : 0) + (float)wire[i] * step;
    wire += length;
  }
}

/* The first count % world chunks are one element longer. */
static size_t chunk_start(int count, int world, int chunk) {
  const int longer = count % world;
  return (size_t)chunk * (size_t)(count / world) + (size_t)(chunk < longer ? chunk : longer);
}

static size_t chunk_length(int count, int world, int chunk) {
  return chunk_start(count, world, chunk + 1) - chunk_start(count, world, chunk);
}

int int8_ring(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
              MPI_Comm comm) {
  if (type != MPI_FLOAT) return MPI_ERR_TYPE;
  if (op != MPI_SUM) return MPI_ERR_OP;

  int rank = 0;
  int world = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &world);
  float* data = output;
  if (input != MPI_IN_PLACE) memcpy(data, input, (size_t)count * sizeof(float));
  if (world == 1 || count == 0) return MPI_SUCCESS;
  const size_t room = encoded_size(chunk_length(count, world, 0));
  int8_t* buffers = malloc(2 * room);
  if (buffers == NULL) return MPI_ERR_NO_MEM;

  /* The first world - 1 steps are a reduce-scatter, and the rest are an all-gather. That passes on
   * the bytes that arrived in the step before, so it rounds nothing again. */
  for (int step = 0; step < 2 * (world - 1); ++step) {
    const int out = (rank - step + 2 * world) % world;
    const int in = (out + world - 1) % world;
    const size_t out_count = chunk_length(count, world, out);
    const size_t in_count = chunk_length(count, world, in);
    float* leaving = data + chunk_start(count, world, out);
    int8_t* outbox = buffers + (size_t)(step % 2) * room;
    int8_t* inbox = buffers + (size_t)(1 - step % 2) * room;
    if (step < world) encode(leaving, out_count, outbox);
    /* This chunk is finished. Its owner must round it too, or the ranks would disagree. */
    if (step == world - 1) decode(outbox, out_count, leaving, 0);
    MPI_Sendrecv(outbox, (int)encoded_size(out_count), MPI_BYTE, (rank + 1) % world, 0, inbox,
                 (int)encoded_size(in_count), MPI_BYTE, (rank + world - 1) % world, 0, comm,
                 MPI_STATUS_IGNORE);
    decode(inbox, in_count, data + chunk_start(count, world, in), step < world - 1);
  }
  free(buffers);
  return MPI_SUCCESS;
}
