// A complete CUDA all-reduce as a plug-in. Each rank publishes its input, and then adds up the
// inputs of all ranks. Build it, and check it on simulated GPUs, or without "@sim" on real ones:
//
//   nvcc -arch=sm_90 -lineinfo -shared -Xcompiler -fPIC -cudart shared -Icollectives/include
//        examples/cuda_plugin.cu -o mine.so
//   lockstep check ./mine.so@sim --graphs

#include <cuda/atomic>

#include <lockstep/peers.hpp>

constexpr int blocks = 4;
constexpr int threads = 128;
constexpr size_t most_count = 1 << 18;

struct Area {
  uint64_t arrived[blocks][lockstep::most_peers];  // The last barrier that each peer has reached.
  uint64_t epoch[blocks][lockstep::most_peers];    // A CUDA graph would freeze a count on the host.
  float stage[most_count];
};
using Areas = lockstep::Peers<Area>;
static Areas areas;

// Waits for the same block of every rank. Thread i signals rank i, and waits for it.
__device__ void barrier(const Areas& all) {
  using Flag = cuda::atomic_ref<uint64_t, cuda::thread_scope_system>;
  __syncthreads();
  if (const int peer = threadIdx.x; peer < all.world) {
    const uint64_t epoch = ++all[all.rank]->epoch[blockIdx.x][peer];
    Flag(all[peer]->arrived[blockIdx.x][all.rank]).store(epoch, cuda::memory_order_release);
    const Flag theirs(all[all.rank]->arrived[blockIdx.x][peer]);
    while (theirs.load(cuda::memory_order_acquire) < epoch) continue;
  }
  __syncthreads();
}

__global__ void all_reduce(Areas all, const float* input, float* output, size_t count) {
  const size_t first = blockIdx.x * threads + threadIdx.x;
  for (size_t i = first; i < count; i += blocks * threads) all[all.rank]->stage[i] = input[i];
  barrier(all);
  for (size_t i = first; i < count; i += blocks * threads) {
    float sum = all[0]->stage[i];  // All ranks add in the same order, and so get the same bits.
    for (int peer = 1; peer < all.world; ++peer) sum += all[peer]->stage[i];
    output[i] = sum;
  }
  barrier(all);  // The next call must not overwrite a stage that a peer is still reading.
}

static int create(const lockstep_bootstrap* bootstrap, void**) {
  return lockstep::allocate_peers(bootstrap, 1, &areas);
}

static int run(void*, const lockstep_call* call) {
  all_reduce<<<blocks, threads, 0, static_cast<cudaStream_t>(call->stream)>>>(
      areas, static_cast<const float*>(call->input), static_cast<float*>(call->output),
      call->count);
  return cudaGetLastError() == cudaSuccess ? LOCKSTEP_OK : LOCKSTEP_FAILED;
}

const lockstep_target* const* lockstep_plugin_targets() {
  static const lockstep_target target = {.version = LOCKSTEP_PLUGIN_VERSION,
                                         .name = "cuda-example",
                                         .collectives = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE),
                                         .dtypes = LOCKSTEP_BIT(LOCKSTEP_F32),
                                         .ops = LOCKSTEP_BIT(LOCKSTEP_SUM),
                                         .memory = LOCKSTEP_DEVICE_MEMORY,
                                         .most_world = lockstep::most_peers,
                                         .most_count = most_count,
                                         .create = create,
                                         .run = run,
                                         .destroy = [](void*) { lockstep::free_peers(areas); }};
  static const lockstep_target* const targets[] = {&target, nullptr};
  return targets;
}
