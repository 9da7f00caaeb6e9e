// One-shot all-reduces whose input is published by an earlier copy or kernel. That work has
// finished before a rank signals, so the flags need not order any data, but the streams must.
#include "barriers.cuh"

namespace lockstep::planted {
namespace {

using VolatileBarrier = EpochBarrier<Ordering::none>;

template <class Barrier>
__device__ void add_buffers(const Job& job) {
  Barrier barrier;
  barrier.sync(job);
  for (int index = first_index(); index < job.count; index += grid_threads())
    static_cast<float*>(job.output)[index] = sum_over_ranks(job, index);
  // The next call overwrites this rank's buffer, so every peer must have finished reading it.
  barrier.sync(job);
}

template <class Barrier>
__global__ void reduce(const __grid_constant__ Job job) {
  add_buffers<Barrier>(job);
}

template <class Barrier, Mistake mistake = Mistake::none>
void copy_then_reduce(const State& state) {
  const Job& job = state.job;
  copy_input_to_buffer(state);
  const cudaStream_t stream = mistake == Mistake::default_stream ? nullptr : state.stream;
  reduce<Barrier><<<blocks_for(job.count), block_threads, 0, stream>>>(job);
}

/// A peer that is quicker may have raised a flag by the time that this rank zeroes it.
void zero_after_sharing(const lockstep_bootstrap& bootstrap, State& state) {
  allocate_unzeroed_workspace(bootstrap, state);
  check(cudaMemset(state.job.signals[bootstrap.rank], 0, sizeof(Signals)));
  check(cudaDeviceSynchronize());
}

/// Copies the input into this rank's buffer, and lets the next kernel start in the meantime.
__global__ void publish(const __grid_constant__ Job job) {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#pragma unroll 1
  for (int index = first_index(); index < job.count; index += grid_threads())
    job.buffer(job.rank())[index] = static_cast<const float*>(job.input)[index];
}

template <Mistake mistake>
__global__ void reduce_after_publish(const __grid_constant__ Job job) {
  if (mistake != Mistake::no_dependency_wait) asm volatile("griddepcontrol.wait;" ::: "memory");
  add_buffers<EpochBarrier<>>(job);
}

template <Mistake mistake>
void launch_dependent(const State& state) {
  const int blocks = blocks_for(state.job.count);
  publish<<<blocks, block_threads, 0, state.stream>>>(state.job);

  cudaLaunchAttribute may_start_early{};
  may_start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  may_start_early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(block_threads);
  config.stream = state.stream;
  config.attrs = &may_start_early;
  config.numAttrs = 1;
  check(cudaLaunchKernelEx(&config, reduce_after_publish<mistake>, state.job));
}

void set_up_second_stream(const lockstep_bootstrap& bootstrap, State& state) {
  allocate_workspace(bootstrap, state);
  check(cudaStreamCreateWithFlags(&state.second_stream, cudaStreamNonBlocking));
  check(cudaEventCreateWithFlags(&state.forked, cudaEventDisableTiming));
  check(cudaEventCreateWithFlags(&state.joined, cudaEventDisableTiming));
  check(cudaMalloc(&state.sums, buffer_bytes));
  check(cudaMemset(state.sums, 0, buffer_bytes));
  check(cudaDeviceSynchronize());
}

/// Runs the kernel on a second stream, between two copies on the caller's stream.
template <Mistake mistake>
void fork_and_join(const State& state) {
  copy_input_to_buffer(state);
  check(cudaEventRecord(state.forked, state.stream));
  if (mistake != Mistake::no_fork_wait)
    check(cudaStreamWaitEvent(state.second_stream, state.forked));

  Job job = state.job;
  job.output = state.sums;
  reduce<EpochBarrier<>><<<blocks_for(job.count), block_threads, 0, state.second_stream>>>(job);

  check(cudaEventRecord(state.joined, state.second_stream));
  if (mistake != Mistake::no_join_wait) check(cudaStreamWaitEvent(state.stream, state.joined));
  check(cudaMemcpyAsync(state.job.output, state.sums, job.count * sizeof(float),
                        cudaMemcpyDeviceToDevice, state.stream));
}

}  // namespace

std::vector<lockstep_target> stream_targets() {
  return {target<copy_then_reduce<VolatileBarrier>>("sound-cuda-volatile-flags"),
          target<copy_then_reduce<VolatileBarrier, Mistake::default_stream>>("cuda-default-stream"),
          target<copy_then_reduce<ByteBarrier>>("cuda-byte-flags"),
          target<copy_then_reduce<ResetBarrier<>>>("sound-cuda-reset-flags"),
          target<copy_then_reduce<ResetBarrier<Mistake::unordered_reset>>>("cuda-unordered-reset"),
          target<copy_then_reduce<ResetBarrier<>>, zero_after_sharing>("cuda-flags-zeroed-late"),
          target<copy_then_reduce<SwapBarrier>, zero_after_sharing>("cuda-swaps-zeroed-late"),
          target<launch_dependent<Mistake::none>>("sound-cuda-dependent-launch"),
          target<launch_dependent<Mistake::no_dependency_wait>>("cuda-no-dependency-wait"),
          target<fork_and_join<Mistake::none>, set_up_second_stream>("sound-cuda-second-stream"),
          target<fork_and_join<Mistake::no_fork_wait>, set_up_second_stream>("cuda-no-fork-wait"),
          target<fork_and_join<Mistake::no_join_wait>, set_up_second_stream>("cuda-no-join-wait")};
}

}  // namespace lockstep::planted
