// One-shot all-reduces in which several threads work on each element, and meet in shared memory. A
// tile is the run of elements that a block or a cluster adds up at one time.
#include "barriers.cuh"

namespace lockstep::planted {
namespace {

/// Each warp loads some ranks' tiles. Then four neighbouring lanes add up each element.
template <Mistake mistake>
__global__ void reduce_by_shuffles(const __grid_constant__ Job job) {
  constexpr int warps = block_threads / warp_threads;
  __shared__ float tiles[most_ranks][warp_threads];
  EpochBarrier<> barrier;
  barrier.sync(job);

  for (int start = blockIdx.x * warp_threads; start < job.count;
       start += gridDim.x * warp_threads) {
    const int length = min(warp_threads, job.count - start);
    if (const int lane = threadIdx.x % warp_threads; lane < length) {
#pragma unroll 1
      for (int peer = threadIdx.x / warp_threads; peer < job.world(); peer += warps)
        tiles[peer][lane] = job.buffer(peer)[start + lane];
    }
    if (mistake != Mistake::tile_read_early) __syncthreads();

    const int element = threadIdx.x / warps;
    const int part = threadIdx.x % warps;
    float sum = -0.0f;
    if (element < length) {
#pragma unroll 1
      for (int peer = part; peer < job.world(); peer += warps) sum += tiles[peer][element];
    }
    for (int distance = 1; distance < warps; distance *= 2)
      sum += __shfl_xor_sync(0xffffffff, sum, distance);
    if (element < length && part == 0) static_cast<float*>(job.output)[start + element] = sum;
    if (mistake != Mistake::tile_reused_early) __syncthreads();
  }
  barrier.sync(job);
}

template <Mistake mistake>
void launch_shuffles(const State& state) {
  copy_input_to_buffer(state);
  reduce_by_shuffles<mistake>
      <<<blocks_for(state.job.count), block_threads, 0, state.stream>>>(state.job);
}

constexpr int cluster_blocks = 2;
static_assert(most_blocks % cluster_blocks == 0);

/// Waits for all threads of the cluster. By default, arriving is a release and waiting an acquire.
__device__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
}

/// Reads the copy of a shared variable that belongs to the given block of this cluster.
__device__ float load_from_block(const float* variable, int block) {
  const auto own = static_cast<unsigned>(__cvta_generic_to_shared(variable));
  unsigned mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(own), "r"(block));
  float value;
  asm volatile("ld.shared::cluster.f32 %0, [%1];" : "=f"(value) : "r"(mapped) : "memory");
  return value;
}

/// One block of a cluster adds up the even ranks and the other the odd ranks. Then each block
/// finishes every second element, from both blocks' partial sums.
template <Mistake mistake>
__global__ void __cluster_dims__(cluster_blocks, 1, 1)
    reduce_in_clusters(const __grid_constant__ Job job) {
  __shared__ float partial_sums[block_threads];
  const int member = blockIdx.x % cluster_blocks;
  EpochBarrier<> barrier;
  barrier.sync(job);

  for (int start = blockIdx.x / cluster_blocks * block_threads; start < job.count;
       start += gridDim.x / cluster_blocks * block_threads) {
    const int index = start + threadIdx.x;
    if (index < job.count) {
      float sum = -0.0f;
#pragma unroll 1
      for (int peer = member; peer < job.world(); peer += cluster_blocks)
        sum += job.buffer(peer)[index];
      partial_sums[threadIdx.x] = sum;
    }
    mistake == Mistake::tile_read_early ? __syncthreads() : sync_cluster();

    if (index < job.count && index % cluster_blocks == member) {
      const float* partial_sum = &partial_sums[threadIdx.x];
      static_cast<float*>(job.output)[index] =
          load_from_block(partial_sum, 0) + load_from_block(partial_sum, 1);
    }
    // A block may neither overwrite its shared memory nor exit while the other still reads it.
    sync_cluster();
  }
  barrier.sync(job);
}

template <Mistake mistake>
void launch_clusters(const State& state) {
  copy_input_to_buffer(state);
  const int blocks = std::min(blocks_for(state.job.count) * cluster_blocks, most_blocks);
  reduce_in_clusters<mistake><<<blocks, block_threads, 0, state.stream>>>(state.job);
}

}  // namespace

std::vector<lockstep_target> shared_memory_targets() {
  return {target<launch_shuffles<Mistake::none>>("sound-cuda-shuffles"),
          target<launch_shuffles<Mistake::tile_read_early>>("cuda-shared-read-early"),
          target<launch_shuffles<Mistake::tile_reused_early>>("cuda-shared-reused-early"),
          target<launch_clusters<Mistake::none>>("sound-cuda-clusters"),
          target<launch_clusters<Mistake::tile_read_early>>("cuda-no-cluster-barrier")};
}

}  // namespace lockstep::planted
