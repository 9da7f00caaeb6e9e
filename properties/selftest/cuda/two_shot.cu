// An all-reduce on vectors of four floats, which is one-shot for small counts and two-shot for
// large ones. It needs aligned buffers and whole vectors, and its sound target declares both.
#include "barriers.cuh"

namespace lockstep::planted {
namespace {

constexpr int vector_floats = sizeof(float4) / sizeof(float);
constexpr int least_two_shot_count = 4096;

__device__ float4 load_vector(const void* floats, int index) {
  return *reinterpret_cast<const float4*>(static_cast<const float*>(floats) + index);
}

__device__ void store_vector(void* floats, int index, float4 vector) {
  *reinterpret_cast<float4*>(static_cast<float*>(floats) + index) = vector;
}

__device__ float4 sum_vector_over_ranks(const Job& job, int index) {
  float4 sum = load_vector(job.buffer(0), index);
#pragma unroll 1
  for (int peer = 1; peer < job.world(); ++peer) {
    const float4 next = load_vector(job.buffer(peer), index);
    sum = {sum.x + next.x, sum.y + next.y, sum.z + next.z, sum.w + next.w};
  }
  return sum;
}

/// Calls `visit` with the index of each whole vector in [begin, end) that belongs to this thread.
/// It is the same thread on every rank and in every step, so barriers between blocks are enough.
template <class Visit>
__device__ void for_own_vectors(int begin, int end, Visit visit) {
#pragma unroll 1
  for (int index = begin + first_index() * vector_floats; index + vector_floats <= end;
       index += grid_threads() * vector_floats) {
    visit(index);
  }
}

__global__ void vector_one_shot(const __grid_constant__ Job job) {
  EpochBarrier<> barrier;
  for_own_vectors(0, job.count, [&](int index) {
    store_vector(job.buffer(job.rank()), index, load_vector(job.input, index));
  });
  barrier.sync(job);
  for_own_vectors(0, job.count, [&](int index) {
    store_vector(job.output, index, sum_vector_over_ranks(job, index));
  });
  barrier.sync(job);
}

/// Each rank adds up one chunk of `chunk` elements, and then collects the others from its peers.
template <Mistake mistake>
__global__ void vector_two_shot(const __grid_constant__ Job job, int chunk) {
  const auto for_chunk = [&](int owner, auto visit) {
    for_own_vectors(owner * chunk, min((owner + 1) * chunk, job.count), visit);
  };
  float* const own_buffer = job.buffer(job.rank());
  EpochBarrier<> barrier;

#pragma unroll 1
  for (int owner = 0; owner < job.world(); ++owner) {
    for_chunk(owner,
              [&](int index) { store_vector(own_buffer, index, load_vector(job.input, index)); });
  }
  barrier.sync(job);

  // No peer reads this rank's input in its own chunk, so the sums can replace it.
  for_chunk(job.rank(),
            [&](int index) { store_vector(own_buffer, index, sum_vector_over_ranks(job, index)); });
  if (mistake != Mistake::no_middle_barrier) barrier.sync(job);

#pragma unroll 1
  for (int owner = 0; owner < job.world(); ++owner) {
    for_chunk(owner, [&](int index) {
      store_vector(job.output, index, load_vector(job.buffer(owner), index));
    });
  }
  barrier.sync(job);
}

template <Mistake mistake = Mistake::none>
void launch_by_size(const State& state) {
  const Job& job = state.job;
  if (job.count < least_two_shot_count) {
    vector_one_shot<<<blocks_for(job.count / vector_floats), block_threads, 0, state.stream>>>(job);
    return;
  }
  const int multiple = mistake == Mistake::misaligned_chunk ? 1 : vector_floats;
  const int chunk = divide_up(job.count, job.world() * multiple) * multiple;
  vector_two_shot<mistake>
      <<<blocks_for(chunk / vector_floats), block_threads, 0, state.stream>>>(job, chunk);
}

lockstep_target aligned(lockstep_target target) {
  target.alignment = alignof(float4);
  return target;
}

lockstep_target whole_vectors(lockstep_target target) {
  target.size_multiple = sizeof(float4);
  return target;
}

template <Mistake mistake>
lockstep_target with_both_limits(const char* name) {
  return aligned(whole_vectors(target<launch_by_size<mistake>>(name)));
}

}  // namespace

std::vector<lockstep_target> two_shot_targets() {
  return {with_both_limits<Mistake::none>("sound-cuda-two-shot"),
          with_both_limits<Mistake::misaligned_chunk>("cuda-misaligned-chunk"),
          with_both_limits<Mistake::no_middle_barrier>("cuda-large-sizes-race"),
          // Each of these runs the sound kernels, but leaves out one of their limits.
          whole_vectors(target<launch_by_size<>>("cuda-misaligned-vector")),
          aligned(target<launch_by_size<>>("cuda-lost-tail"))};
}

}  // namespace lockstep::planted
