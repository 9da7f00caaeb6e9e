// This header is installed only so that nvcc can compile a user's kernel. It is not an interface,
// and any release may change it.
#pragma once

#include <lockstep/detail/arithmetic.hpp>
#include <lockstep/detail/fused_launch.hpp>
#include <lockstep/detail/hardware.hpp>
#include <lockstep/kernel.hpp>

// The CUDA implementation of the policy that lockstep/kernel.hpp describes.
namespace lockstep::gpu {

using kernel::Order;
using kernel::Place;

/// Each copy and reduce is cut into packs of 16 bytes, and pack i goes to thread i modulo the
/// number of threads. The prover assumes this, so it holds for tails and unaligned buffers too.
template <class T>
class CudaBlock {
 public:
  LOCKSTEP_ON_GPU explicit CudaBlock(const FusedLaunch& job)
      : job_(job),
        rank_(job.first_rank + static_cast<int>(hardware::layer())),
        own_(*job.areas[rank_]),
        round_(own_.rounds[hardware::block()]) {}

  /// Saves the number of the round for the next launch. The barrier makes sure that all threads
  /// have read the old number, even in a kernel that has no barrier of its own.
  LOCKSTEP_ON_GPU void finish() {
    sync();
    if (hardware::thread() == 0) own_.rounds[block()] = round_;
  }

  LOCKSTEP_ON_GPU int rank() const { return rank_; }
  LOCKSTEP_ON_GPU int world() const { return job_.world; }
  LOCKSTEP_ON_GPU int block() const { return static_cast<int>(hardware::block()); }
  LOCKSTEP_ON_GPU int blocks() const { return job_.blocks; }
  LOCKSTEP_ON_GPU std::size_t count() const { return job_.count; }
  LOCKSTEP_ON_GPU std::size_t capacity() const { return fused_stage_bytes / sizeof(T); }
  LOCKSTEP_ON_GPU std::size_t lanes() const { return fused_lane_bytes / sizeof(T); }
  LOCKSTEP_ON_GPU Place input() const { return {Place::Area::input, rank_, 0, 0}; }
  LOCKSTEP_ON_GPU Place output() const { return {Place::Area::output, rank_, 0, 0}; }
  LOCKSTEP_ON_GPU bool registered() const { return job_.registered; }
  LOCKSTEP_ON_GPU bool in_place() const { return job_.inputs[rank_] == job_.outputs[rank_]; }
  LOCKSTEP_ON_GPU Place input_of(int of_rank) const { return {Place::Area::input, of_rank, 0, 0}; }
  LOCKSTEP_ON_GPU Place output_of(int of_rank) const {
    return {Place::Area::output, of_rank, 0, 0};
  }
  LOCKSTEP_ON_GPU Place stage(int of_rank, int slot) const {
    return {Place::Area::stage, of_rank, slot, 0};
  }
  LOCKSTEP_ON_GPU std::uint64_t next_round() { return ++round_; }

  LOCKSTEP_ON_GPU void copy(Place to_place, Place from_place, std::size_t elements,
                            SourceLine = {}) {
    T* to = address(to_place);
    const T* from = address(from_place);
    const std::size_t whole = aligned(to) && aligned(from) ? elements / pack * pack : 0;
    std::size_t at = first();
    // Four loads are issued before the first store. The compiler cannot do that itself, because the
    // store might alias them.
    for (; at + 3 * stride() < whole; at += 4 * stride()) {
      uint4 values[4];
      for (std::size_t k = 0; k < 4; ++k) values[k] = packed(from + at + k * stride());
      for (std::size_t k = 0; k < 4; ++k) packed(to + at + k * stride()) = values[k];
    }
    for (; at < whole; at += stride()) packed(to + at) = packed(from + at);
    for (; at < elements; at += stride()) {
      for (std::size_t i = at; i < at + pack && i < elements; ++i) to[i] = from[i];
    }
  }

  template <class To, class From>
  LOCKSTEP_ON_GPU void reduce(int copies, To to, int operands, From from, std::size_t elements,
                              SourceLine = {}) {
    // These loops are short or seldom run. If nvcc unrolled them, they would be most of the code.
    bool all_aligned = true;
#pragma unroll 1
    for (int k = 0; k < copies; ++k) all_aligned = all_aligned && aligned(address(to(k)));
#pragma unroll 1
    for (int k = 0; k < operands; ++k) all_aligned = all_aligned && aligned(address(from(k)));
    std::size_t at = first();
    for (; all_aligned && at + pack <= elements; at += stride())
      reduce_pack(copies, to, operands, from, at);
    for (; at < elements; at += stride()) {
#pragma unroll 1
      for (std::size_t i = at; i < at + pack && i < elements; ++i) {
        auto sum = widen(address(from(0))[i]);
#pragma unroll 1
        for (int k = 1; k < operands; ++k) sum = combine(job_.op, sum, widen(address(from(k))[i]));
        const T result = finished(sum);
#pragma unroll 1
        for (int k = 0; k < copies; ++k) address(to(k))[i] = result;
      }
    }
  }

  LOCKSTEP_ON_GPU void sync() { hardware::sync(); }

  LOCKSTEP_ON_GPU void signal(int slot, std::uint64_t epoch, Order order = Order::strong,
                              SourceLine = {}) {
    for (int peer = 0; peer < world(); ++peer) {
      if (!serves(peer)) continue;
      std::uint64_t* flag = &job_.areas[peer]->flags[block()][slot][rank_];
      order == Order::strong ? hardware::store_release(flag, epoch)
                             : hardware::store_relaxed(flag, epoch);
    }
  }

  /// After one wait has timed out, all later waits return at once, so that the kernel runs to its
  /// end.
  LOCKSTEP_ON_GPU void wait_at_least(int peer, int slot, std::uint64_t epoch,
                                     Order order = Order::strong, SourceLine = {}) {
    if (!serves(peer)) return;
    const std::uint64_t* flag = &own_.flags[block()][slot][peer];
    std::uint64_t start = 0;
    for (unsigned polls = 1; load(flag, order) < epoch; ++polls) {
      if (polls % 256 != 0) continue;
      if (hardware::load_acquire(&own_.missing_rank) != 0) return;
      if (start == 0) start = hardware::nanoseconds();
      if (hardware::nanoseconds() - start > job_.timeout_nanoseconds)
        hardware::store_release(&own_.missing_rank, static_cast<std::uint64_t>(peer) + 1);
    }
  }

 private:
  static constexpr std::size_t pack = 16 / sizeof(T);
  struct Pack {
    T values[pack];
  };

  LOCKSTEP_ON_GPU static std::size_t first() { return hardware::thread() * pack; }
  LOCKSTEP_ON_GPU static std::size_t stride() { return hardware::threads() * pack; }
  LOCKSTEP_ON_GPU static bool aligned(const T* at) {
    return reinterpret_cast<std::uintptr_t>(at) % 16 == 0;
  }
  LOCKSTEP_ON_GPU static uint4& packed(const T* at) {
    return *reinterpret_cast<uint4*>(const_cast<T*>(at));
  }
  LOCKSTEP_ON_GPU static std::uint64_t load(const std::uint64_t* flag, Order order) {
    return order == Order::strong ? hardware::load_acquire(flag) : hardware::load_relaxed(flag);
  }
  /// Whether this thread writes and polls the peer's flags. Each peer gets a different warp.
  LOCKSTEP_ON_GPU static bool serves(int peer) {
    return hardware::thread() == static_cast<unsigned>(peer) * 33 % hardware::threads();
  }

  LOCKSTEP_ON_GPU T* address(const Place& place) const {
    const std::byte* start = place.area == Place::Area::input ? job_.inputs[place.rank]
                             : place.area == Place::Area::output
                                 ? job_.outputs[place.rank]
                                 : job_.areas[place.rank]->stages[block()][place.slot];
    return reinterpret_cast<T*>(const_cast<std::byte*>(start)) + place.offset;
  }

  LOCKSTEP_ON_GPU T finished(Widened<T> sum) const {
    return narrow<T>(divided(sum, job_.op == Op::avg ? world() : 1));
  }

  template <class To, class From>
  LOCKSTEP_ON_GPU void reduce_pack(int copies, To to, int operands, From from, std::size_t at) {
    // The loads from this many peers are in flight at the same time. The code grows with the
    // elements in a batch, so the types with sixteen in a pack would take minutes to compile.
    constexpr int batch = sizeof(T) == 1 ? 1 : 4;
    Widened<T> sums[pack] = {};
#pragma unroll 1
    for (int base = 0; base < operands; base += batch) {
      uint4 loaded[batch] = {};
      for (int k = 0; k < batch; ++k) {
        if (base + k < operands) loaded[k] = packed(address(from(base + k)) + at);
      }
      for (int k = 0; k < batch; ++k) {
        if (base + k >= operands) continue;
        const auto operand = same_bits<Pack>(loaded[k]);
        for (std::size_t i = 0; i < pack; ++i) {
          const Widened<T> value = widen(operand.values[i]);
          sums[i] = base + k == 0 ? value : combine(job_.op, sums[i], value);
        }
      }
    }
    Pack result;
    for (std::size_t i = 0; i < pack; ++i) result.values[i] = finished(sums[i]);
    for (int k = 0; k < copies; ++k) packed(address(to(k)) + at) = same_bits<uint4>(result);
  }

  const FusedLaunch& job_;
  int rank_;
  FusedArea& own_;
  std::uint64_t round_;
};

template <class Body, class T>
struct FusedWork {
  FusedLaunch job;

  LOCKSTEP_ON_GPU void operator()() const {
    CudaBlock<T> block(job);
    Body::run(block, job);
    block.finish();
  }
};

/// Launches a kernel in which each block calls `Body::run(policy, arguments)`.
template <class Body>
cudaError_t launch_fused(const FusedLaunch& arguments, cudaStream_t stream) {
  return visit_type(arguments.dtype, [&](auto zero) {
    return launch(FusedWork<Body, decltype(zero)>{arguments},
                  static_cast<unsigned>(arguments.blocks), static_cast<unsigned>(arguments.ranks),
                  arguments.threads, stream);
  });
}

}  // namespace lockstep::gpu
