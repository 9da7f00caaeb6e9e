// Barriers between the blocks of one index on all ranks. Every thread of a block calls `sync`, and
// thread number p does the signalling and waiting for peer p. The block barrier before the signal
// and the one after the wait extend that thread's ordering to the whole block.
#pragma once

#include <cstdint>

#include "accesses.cuh"
#include "target.cuh"

namespace lockstep::planted {

/// Returns the flag that `sender` raises in the memory of `receiver` for this block.
template <Mistake mistake = Mistake::none>
__device__ unsigned* flag_of(const Job& job, int sender, int receiver, int set = 0) {
  const int index = mistake == Mistake::flags_overlap ? sender * gridDim.x + blockIdx.x
                                                      : blockIdx.x * most_ranks + sender;
  return &job.signals[receiver]->flags[set][index];
}

/// How a barrier orders the accesses before it against those after it on other ranks.
enum class Ordering {
  release_acquire,
  fences,  ///< The flags are volatile, with a fence before the signal and another after the wait.
  none     ///< The flags are volatile, which is enough for data that was written before the kernel.
};

/// A barrier whose flags hold an epoch: the number of barriers that the sender has reached.
template <Ordering ordering = Ordering::release_acquire, Mistake mistake = Mistake::none>
class EpochBarrier {
 public:
  __device__ void sync(const Job& job) {
    if (mistake == Mistake::only_first_block_waits && blockIdx.x != 0) return;
    if (mistake != Mistake::early_signal) __syncthreads();
    if (const int peer = threadIdx.x; peer < job.world()) {
      const unsigned epoch = next_epoch(job, peer);
      signal(flag_of<mistake>(job, job.rank(), peer),
             mistake == Mistake::epoch_wraps ? static_cast<std::uint8_t>(epoch) : epoch);
      wait(flag_of<mistake>(job, peer, job.rank()), epoch);
    }
    if (mistake != Mistake::early_read) __syncthreads();
  }

 private:
  static constexpr Scope scope =
      mistake == Mistake::device_scope_flag || mistake == Mistake::device_scope_fence
          ? Scope::device
          : Scope::system;

  __device__ unsigned next_epoch(const Job& job, int peer) {
    constexpr unsigned barriers_per_call = 2;
    if (mistake == Mistake::epoch_from_host)
      return job.calls_before * barriers_per_call + ++passed_;
    return ++job.own_signals().barriers[blockIdx.x][peer];
  }

  static __device__ void fence() {
    scope == Scope::system ? __threadfence_system() : __threadfence();
  }

  static __device__ void signal(unsigned* flag, unsigned epoch) {
    if (ordering == Ordering::fences) fence();
    if (ordering != Ordering::release_acquire) {
      store_volatile(flag, epoch);
    } else if (mistake == Mistake::relaxed_signal) {
      store_relaxed(flag, epoch);
    } else {
      store_release<scope>(flag, epoch);
    }
  }

  static __device__ unsigned poll(const unsigned* flag) {
    // The compiler may do a plain load only once, and then spin on the value that it got.
    if (mistake == Mistake::non_volatile_spin) return *flag;
    if (ordering != Ordering::release_acquire) return load_volatile(flag);
    if (mistake == Mistake::device_scope_wait) return load_acquire<Scope::device>(flag);
    return mistake == Mistake::relaxed_wait ? load_relaxed(flag) : load_acquire<scope>(flag);
  }

  static __device__ void wait(const unsigned* flag, unsigned epoch) {
    constexpr int most_polls = 4096;
    // The peer may be at the next barrier already, so a later epoch counts too. The difference is
    // signed so that this stays true when the epoch wraps round.
#pragma unroll 1
    for (int polls = 0; static_cast<int>(poll(flag) - epoch) < 0;) {
      if (mistake == Mistake::wait_gives_up && ++polls == most_polls) break;
    }
    if (ordering == Ordering::fences && mistake != Mistake::no_fence_after_wait) fence();
  }

  unsigned passed_ = 0;
};

/// A barrier whose sender swaps a flag from 0 to 1, and whose receiver swaps it back. A sender that
/// is a barrier ahead waits until its last signal has been taken.
class SwapBarrier {
 public:
  __device__ void sync(const Job& job) {
    __syncthreads();
    if (const int peer = threadIdx.x; peer < job.world()) {
      while (!compare_and_swap_release(flag_of(job, job.rank(), peer), 0, 1)) {
      }
      while (!compare_and_swap_acquire(flag_of(job, peer, job.rank()), 1, 0)) {
      }
    }
    __syncthreads();
  }
};

/// A barrier that uses two sets of flags in turn, so a kernel must pass it an even number of times.
/// A rank resets its flags of the other set before it signals. The release makes that reset take
/// effect before any peer can move on and raise those flags again.
template <Mistake mistake = Mistake::none>
class ResetBarrier {
 public:
  __device__ void sync(const Job& job) {
    __syncthreads();
    if (const int peer = threadIdx.x; peer < job.world()) {
      store_volatile(flag_of(job, peer, job.rank(), 1 - set_), 0);
      if (mistake == Mistake::unordered_reset) {
        store_volatile(flag_of(job, job.rank(), peer, set_), 1);
      } else {
        store_release(flag_of(job, job.rank(), peer, set_), 1);
      }
      while (load_acquire(flag_of(job, peer, job.rank(), set_)) == 0) {
      }
    }
    set_ = 1 - set_;
    __syncthreads();
  }

 private:
  int set_ = 0;
};

/// A faulty barrier. Each rank raises one byte, and the receiver reads and clears all the bytes as
/// one word. A peer that has passed may raise its byte for the next barrier before that clearing.
class ByteBarrier {
 public:
  __device__ void sync(const Job& job) {
    __syncthreads();
    if (const int peer = threadIdx.x; peer < job.world())
      reinterpret_cast<volatile std::uint8_t*>(flag_of(job, 0, peer))[job.rank()] = 1;
    __syncwarp();
    if (threadIdx.x == 0) {
      const std::uint64_t all_raised = 0x0101010101010101 >> 8 * (8 - job.world());
      auto* word = reinterpret_cast<volatile std::uint64_t*>(flag_of(job, 0, job.rank()));
      while (*word != all_raised) {
      }
      *word = 0;
    }
    __syncthreads();
  }
};

}  // namespace lockstep::planted
