// The tests in this folder load what nvcc makes of this file. They find a line by its comment.

#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include <cassert>
#include <cstdio>
#include <cuda/ptx>

#include "simulator/tests/kernels/portable.hpp"

#define KERNEL extern "C" __global__ void

namespace cg = cooperative_groups;

extern __shared__ int dynamic[];
using namespace lockstep::sim;

__device__ unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL diverge(int* out) { out[thread_number()] = winding_path(thread_number()); }
KERNEL call_functions(int* out, Record record) { out[threadIdx.x] = by_calls(record, threadIdx.x); }
KERNEL use_local_memory(int* out) { out[thread_number()] = sorted_digits(thread_number()); }

KERNEL read_position(uint3* out) {
  const unsigned i = cg::this_grid().thread_rank();
  out[2 * i] = threadIdx;
  out[2 * i + 1] = blockIdx;
}

KERNEL shuffle(int* out) {
  const int lane = threadIdx.x, value = 100 + lane;
  out[lane] = __shfl_sync(~0U, value, lane * 3, 16);
  out[32 + lane] = __shfl_up_sync(~0U, value, 3, 8);
  out[64 + lane] = __shfl_down_sync(~0U, value, 5);
  out[96 + lane] = static_cast<int>(__shfl_xor_sync(~0U, value * 1e10, 6) / 1e10);
  // The lanes of one shuffle may reach it by different instructions.
  if (lane % 2 == 0) {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(out[128 + lane]) : "r"(value));
  } else {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 0x1f, -1;" : "=r"(out[128 + lane]) : "r"(-value));
  }
}

KERNEL vote(unsigned* out) {
  const int lane = threadIdx.x;
  const unsigned thirds = __ballot_sync(~0U, lane % 3 == 0);
  if (lane % 3 != 0) return;
  const unsigned results[] = {thirds,
                              static_cast<unsigned>(__all_sync(thirds, lane < 31)),
                              static_cast<unsigned>(__any_sync(thirds, lane == 1)),
                              __match_any_sync(thirds, lane / 8),
                              __reduce_add_sync(thirds, static_cast<unsigned>(lane)),
                              static_cast<unsigned>(__reduce_min_sync(thirds, 5 - lane))};
  if (lane == 9) memcpy(out, results, sizeof results);
}

KERNEL count_at_barriers(int* out) {
  if (threadIdx.x >= 70) return;
  out[threadIdx.x] = __syncthreads_count(threadIdx.x % 2) * 100 +
                     __syncthreads_and(threadIdx.x < 70) * 10 + __syncthreads_or(threadIdx.x > 70);
}

/// The first warp makes four values for each lane of the second. The third takes no part.
KERNEL produce_and_consume(int* out) {
  __shared__ int slot[32];
  const int lane = threadIdx.x % 32;
  for (int round = 0; round < 4; ++round) {
    if (threadIdx.x < 32) {
      slot[31 - lane] = round * 32 + lane;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[round * 32 + lane] = slot[lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  __syncthreads();
}

KERNEL reverse_in_shared(int* data, int synchronises) {
  __shared__ short fixed[64];
  fixed[threadIdx.x] = 1000;
  dynamic[threadIdx.x] = data[thread_number()];  // the shared write
  if (synchronises) __syncthreads();
  data[thread_number()] = dynamic[63 - threadIdx.x] + fixed[threadIdx.x];  // the shared read
}

KERNEL copy_asynchronously(const int4* in, int4* out) {
  __shared__ int4 staged[64];
  __pipeline_memcpy_async(&staged[threadIdx.x], &in[threadIdx.x], 16, threadIdx.x == 0 ? 8 : 0);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}

/// Brings 1 KiB into shared memory, doubles it there, and sends it out again.
KERNEL copy_in_bulk(const int* in, int* out, int waits) {
  namespace ptx = cuda::ptx;
  __shared__ alignas(16) int staged[256];
  __shared__ std::uint64_t arrival;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&arrival, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrival,
                                   sizeof staged);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, staged, in, sizeof staged, &arrival);
  }
  __syncthreads();
  while (waits != 0 && !ptx::mbarrier_try_wait_parity(&arrival, 0)) {
  }
  staged[threadIdx.x] *= 2;  // the use of the bulk copy
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x != 0) return;
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out, staged, sizeof staged);
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

/// Waits for the last word of a packet of 16 bytes, or for all of its words.
KERNEL pass_packet(int4* packet, int4* out, int checks_all) {
  if (blockIdx.x == 0) {
    asm volatile("st.volatile.v4.u32 [%0], {1, 1, 1, 1};" ::"l"(packet));  // the packet's store
    while (atomicAdd(&out->w, 0) == 0) {
    }
    return;
  }
  int4 got;
  do {
    asm volatile("ld.volatile.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                 : "l"(packet));  // the packet's load
  } while (got.w == 0 || (checks_all != 0 && got.x == 0));
  out->x = got.x;
  atomicAdd(&out->w, 1);
}

KERNEL wait_for_other_parts(volatile int* packet) {
  packet[0] = 7;  // the first part
  packet[3] = 9;  // the last part
  for (int4 got{}; got.y == 0;) {
    asm volatile("ld.volatile.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                 : "l"(packet));
  }
}

/// `words` are the data, its flag, and a flag that lets this kernel end.
KERNEL announce(volatile int* words, int fences) {
  words[0] = 1;
  if (fences != 0) __threadfence_system();
  words[1] = 1;
  while (words[2] == 0) {
  }
}

KERNEL await_announcement(volatile int* words) {
  while (words[1] == 0) {
  }
  __threadfence_system();
}

KERNEL end_announcement(volatile int* words) { words[2] = 1; }

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ int counter = 40;
__device__ int* counter_address = &counter;

__device__ __noinline__ int space_and_value(const int* p) {
  return __isGlobal(p) * 1000 + __isShared(p) * 2000 + __isLocal(p) * 3000 + *p;
}

KERNEL use_every_space(int* out, int index) {
  __shared__ int in_shared;
  int in_local = 8;
  in_shared = 9;
  out[0] = space_and_value(counter_address);
  out[1] = space_and_value(&in_shared);
  out[2] = space_and_value(&in_local);
  out[3] = space_and_value(&primes[index]);
  ++counter;
}

KERNEL use_atomics(Totals* totals) {
  __shared__ int in_block;
  const int i = thread_number();
  if (threadIdx.x == 0) in_block = 0;
  __syncthreads();
  atomicAdd_block(&in_block, i);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&totals->sum, in_block);
  atomicMin(&totals->least, 7 - i);
  atomicInc(&totals->wrapped_up, 9);
  atomicDec(&totals->wrapped_down, 9);
  atomicXor(&totals->bits, 1ULL << i % 60);
  atomicAdd(&totals->halves, 0.5);
  atomicAdd(&totals->quarters, 0.25F);
  atomicAdd(reinterpret_cast<__half2*>(&totals->pair), __floats2half2_rn(1, -2));
}

KERNEL count_under_lock(int* lock, int* count) {
  while (atomicCAS(lock, 0, 1) != 0) __nanosleep(10);
  __threadfence();
  ++*count;
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL read_next_block(int* out, int waits_at_end) {
  __shared__ int mine[32];
  const cg::cluster_group cluster = cg::this_cluster();
  mine[threadIdx.x] = thread_number();
  cluster.sync();
  const int next = (cluster.block_rank() + 1) % cluster.num_blocks();
  out[thread_number()] = cluster.map_shared_rank(mine, next)[threadIdx.x];
  if (waits_at_end) cluster.sync();
}

KERNEL write_after_trigger(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  data[0] = 1;
}

KERNEL read_as_dependent(int* data, int waits) {
  if (waits) cudaGridDependencySynchronize();
  data[1] = data[0];
}

KERNEL rotate_across_grid(int* data) {
  const cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 3; ++round) {
    const int value = data[(thread_number() + blockDim.x) % grid.size()];
    grid.sync();
    data[thread_number()] = value;
    grid.sync();
  }
}

KERNEL print(int number) {
  printf("%d|%5.2f|%s|%#llx|%c|%-3u|%%\n", number, 1.5F, "text", 1ULL << 40, 'x', 7U);
}

KERNEL insist(int number) { assert(threadIdx.x != number); }  // the assertion
KERNEL give_up() { __trap(); }                                // the trap

KERNEL copy_byte(char* to, const char* from) { *to = *from; }  // the copy of a byte
KERNEL copy_word(int* to, const int* from) { *to = *from; }
KERNEL copy_vector(int4* to, const int4* from) { *to = *from; }

KERNEL index_shared(int* out, int written, int read) {
  dynamic[written] = 1;
  *out = dynamic[read];
}

KERNEL wait_then_signal(volatile int* awaited, volatile int* raised) {
  while (*awaited == 0) continue;  // the wait
  *raised = 1;
}

KERNEL wait_with_patience(volatile int* flag, int* out) {
  int tries = 0;
  while (*flag == 0 && tries < 5000) ++tries;
  *out = tries;
}

KERNEL wait_at_different_barriers() {
  asm volatile("bar.sync %0, 64;" ::"r"(threadIdx.x / 32));  // the lonely barrier
}

KERNEL take_tickets(int* next, int* out) { out[thread_number()] = atomicAdd(next, 1); }

KERNEL multiply_matrices(unsigned* p) {
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(*p));  // the tensor core
}

extern "C" __global__ void __launch_bounds__(128) __cluster_dims__(2) bounded(char, Record, short) {
}
