// What the planted CUDA all-reduces share: their workspace, their launches, and the way in which
// each becomes a target of the plug-in.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <cuda_runtime.h>
#include <lockstep/plugin.h>
#include <lockstep/peers.hpp>

#include "mistake.hpp"

namespace lockstep::planted {

constexpr int most_ranks = 8;
constexpr int most_count = 1 << 18;
constexpr std::size_t buffer_bytes = most_count * sizeof(float);

// The grids are small, so that all blocks are resident together and a simulation is quick. A block
// has several warps, because many of the mistakes are harmless within one warp.
constexpr int most_blocks = 8;
constexpr int warp_threads = 32;
constexpr int block_threads = 4 * warp_threads;

/// One rank's flags and counters, which start at zero. A block synchronises only with the blocks of
/// the same index on other ranks. The counters are in device memory, and not in the arguments of a
/// kernel, so that they advance when a graph is replayed.
struct alignas(8) Signals {
  /// Peers write these. Most barriers use only the first of the two sets.
  unsigned flags[2][most_blocks * most_ranks];
  /// How many barriers each block has passed with each peer.
  unsigned barriers[most_blocks][most_ranks];
  /// How many launches each block has taken part in, or that number modulo its sets of inboxes.
  unsigned launches[most_blocks];
  /// The number of elements in the last launch that each block took part in.
  int last_count[most_blocks];
};

/// The argument of every kernel: one call, and the memory that the ranks share.
struct Job {
  Peers<Signals> signals;
  Peers<char> buffers;  ///< Each has `buffer_bytes` bytes.
  const void* input;
  void* output;
  int count;
  unsigned calls_before;

  __host__ __device__ int rank() const { return signals.rank; }
  __host__ __device__ int world() const { return signals.world; }
  __host__ __device__ Signals& own_signals() const { return *signals[rank()]; }
  template <class T = float>
  __host__ __device__ T* buffer(int owner) const {
    return reinterpret_cast<T*>(buffers[owner]);
  }
};

/// One rank's resources, and the call that it is queuing. The count of that call is never zero.
struct State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  Job job{};
  int dtype = LOCKSTEP_F32;
  cudaStream_t stream = nullptr;

  // Only the targets that fork to a second stream have these.
  cudaStream_t second_stream = nullptr;
  cudaEvent_t forked = nullptr;
  cudaEvent_t joined = nullptr;
  float* sums = nullptr;
};

/// Throws if a call of the CUDA runtime failed.
void check(cudaError_t status);

using SetUp = void (*)(const lockstep_bootstrap&, State&);
using Enqueue = void (*)(const State&);

/// Returns once the work that any rank has queued so far has finished.
void wait_for_all_ranks(const lockstep_bootstrap& bootstrap);
/// Allocates zeroed signals and buffers on all ranks.
void allocate_workspace(const lockstep_bootstrap& bootstrap, State& state);
/// Does the same, but leaves in the signals whatever the allocator returned.
void allocate_unzeroed_workspace(const lockstep_bootstrap& bootstrap, State& state);

int create_state(SetUp set_up, const lockstep_bootstrap& bootstrap, void** state);
int run_call(Enqueue enqueue, State& state, const lockstep_call& call);
/// Describes a sum of f32, and leaves `create` and `run` empty.
lockstep_target describe_sum(const char* name);

template <Enqueue enqueue, SetUp set_up = allocate_workspace>
lockstep_target target(const char* name) {
  lockstep_target result = describe_sum(name);
  result.create = [](const lockstep_bootstrap* bootstrap, void** state) {
    return create_state(set_up, *bootstrap, state);
  };
  result.run = [](void* state, const lockstep_call* call) {
    return run_call(enqueue, *static_cast<State*>(state), *call);
  };
  return result;
}

// Each of these is defined in the file of its name.
std::vector<lockstep_target> one_shot_targets();
std::vector<lockstep_target> polling_targets();
std::vector<lockstep_target> shared_memory_targets();
std::vector<lockstep_target> stream_targets();
std::vector<lockstep_target> two_shot_targets();

__host__ __device__ constexpr int divide_up(int dividend, int divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// Chooses a grid with one thread for each item, if the largest grid has so many. In a loop that
/// starts at `first_index()` and steps by `grid_threads()`, an item then belongs to the same thread
/// whatever the number of items.
inline int blocks_for(int items) {
  return std::clamp(divide_up(items, block_threads), 1, most_blocks);
}

__device__ inline int first_index() { return blockIdx.x * block_threads + threadIdx.x; }
__device__ inline int grid_threads() { return gridDim.x * block_threads; }

/// Queues a copy of the input into this rank's buffer, where its peers can read it.
inline void copy_input_to_buffer(const State& state) {
  const Job& job = state.job;
  check(cudaMemcpyAsync(job.buffer(job.rank()), job.input, job.count * sizeof(float),
                        cudaMemcpyDeviceToDevice, state.stream));
}

/// Adds up one element of all ranks' buffers. Every rank adds in the same order, and so gets the
/// same bits. The sum starts from -0.0, which is the only value that changes no addend.
template <class T = float, Mistake mistake = Mistake::none>
__device__ float sum_over_ranks(const Job& job, int index) {
  float sum = -0.0f;
#pragma unroll 1
  for (int step = 0; step < job.world(); ++step) {
    const int peer = mistake == Mistake::own_rank_first ? (job.rank() + step) % job.world() : step;
    if constexpr (mistake == Mistake::read_only_load) {
      sum += __ldg(job.buffer<T>(peer) + index);
    } else {
      sum += static_cast<float>(job.buffer<T>(peer)[index]);
    }
  }
  return sum;
}

}  // namespace lockstep::planted
