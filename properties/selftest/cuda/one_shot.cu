// One-shot all-reduces that publish their input within the kernel. They are right only if the
// barrier orders each block's stores before its peers' loads.

// One of the faults is a failing assert, which must stay in a release build.
#undef NDEBUG
#include <cassert>

#include "barriers.cuh"

namespace lockstep::planted {
namespace {

// These two types stand in for those of CUDA's headers, which are slow to compile.
struct F16 {
  __device__ explicit F16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }

  std::uint16_t bits;
};

struct BF16 {
  __device__ explicit BF16(float value) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  }
  __device__ explicit operator float() const { return __uint_as_float(unsigned{bits} << 16); }

  std::uint16_t bits;
};

template <class Barrier, Mistake mistake, class T>
__global__ void one_shot(const __grid_constant__ Job job) {
  if (mistake == Mistake::failing_assert) assert(job.count <= grid_threads());
  Barrier barrier;

  const int inputs = job.count + (mistake == Mistake::reads_past_end ? 1 : 0);
#pragma unroll 1
  for (int index = first_index(); index < inputs; index += grid_threads())
    job.buffer<T>(job.rank())[index] = static_cast<const T*>(job.input)[index];
  barrier.sync(job);

  const int outputs = job.count + (mistake == Mistake::writes_past_end ? 1 : 0);
  for (int index = first_index(); index < outputs; index += grid_threads())
    static_cast<T*>(job.output)[index] = T(sum_over_ranks<T, mistake>(job, index));
  // The next call overwrites this rank's buffer, so every peer must have finished reading it.
  if (mistake != Mistake::no_end_barrier) barrier.sync(job);
}

template <class Barrier, Mistake mistake = Mistake::none, class T = float>
void launch(const State& state) {
  one_shot<Barrier, mistake, T>
      <<<blocks_for(state.job.count), block_threads, 0, state.stream>>>(state.job);
}

void launch_any_type(const State& state) {
  switch (state.dtype) {
    case LOCKSTEP_F16: return launch<EpochBarrier<>, Mistake::none, F16>(state);
    case LOCKSTEP_BF16: return launch<EpochBarrier<>, Mistake::none, BF16>(state);
    default: return launch<EpochBarrier<>>(state);
  }
}

lockstep_target with_half_types(lockstep_target target) {
  target.dtypes |= LOCKSTEP_BIT(LOCKSTEP_F16) | LOCKSTEP_BIT(LOCKSTEP_BF16);
  return target;
}

template <Mistake mistake, Ordering ordering = Ordering::release_acquire>
lockstep_target faulty(const char* name) {
  return target<launch<EpochBarrier<ordering, mistake>, mistake>>(name);
}

}  // namespace

std::vector<lockstep_target> one_shot_targets() {
  return {with_half_types(target<launch_any_type>("sound-cuda-release-acquire")),
          target<launch<EpochBarrier<Ordering::fences>>>("sound-cuda-fences"),
          target<launch<SwapBarrier>>("sound-cuda-compare-and-swap"),
          target<launch<SwapBarrier>, allocate_unzeroed_workspace>("cuda-flags-never-zeroed"),
          faulty<Mistake::early_signal>("cuda-early-signal"),
          faulty<Mistake::early_read>("cuda-early-read"),
          faulty<Mistake::relaxed_signal>("cuda-relaxed-signal"),
          faulty<Mistake::relaxed_wait>("cuda-relaxed-wait"),
          faulty<Mistake::device_scope_flag>("cuda-device-scope-flag"),
          faulty<Mistake::device_scope_fence, Ordering::fences>("cuda-device-scope-fence"),
          faulty<Mistake::device_scope_wait>("cuda-device-scope-wait"),
          faulty<Mistake::no_fence_after_wait, Ordering::fences>("cuda-no-fence-after-wait"),
          faulty<Mistake::non_volatile_spin, Ordering::fences>("cuda-non-volatile-spin"),
          faulty<Mistake::only_first_block_waits>("cuda-only-first-block-waits"),
          faulty<Mistake::wait_gives_up>("cuda-wait-gives-up"),
          faulty<Mistake::epoch_wraps>("cuda-epoch-wraps"),
          faulty<Mistake::epoch_from_host>("cuda-epoch-from-host"),
          faulty<Mistake::flags_overlap>("cuda-flags-overlap"),
          faulty<Mistake::no_end_barrier>("cuda-no-end-barrier"),
          faulty<Mistake::own_rank_first>("cuda-own-rank-first"),
          faulty<Mistake::read_only_load>("cuda-read-only-load"),
          faulty<Mistake::reads_past_end>("cuda-reads-past-end"),
          faulty<Mistake::writes_past_end>("cuda-writes-past-end"),
          faulty<Mistake::failing_assert>("cuda-failing-assert")};
}

}  // namespace lockstep::planted
