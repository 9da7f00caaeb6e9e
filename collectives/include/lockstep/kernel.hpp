// Lockstep's interface for fused all-reduce kernels, in C++17 or later. It needs no library.
//
// A kernel is a template over a policy, and says what one block of threads on one rank does. Block,
// below, is the policy for the host and for the prover; the one for CUDA has the same members. A
// kernel never sees data, and keeps no state except the number that `next_round` gives it.
//
// Any C++ compiler builds a kernel for the host and the prover. `nvcc -x cu` builds it for GPUs
// too.
//
// Later versions only add members at the ends of these types, so a plug-in built with this header
// keeps working.
#pragma once

#include <lockstep/schedule.hpp>

#ifdef __CUDACC__
#define LOCKSTEP_KERNEL __host__ __device__ __forceinline__
// nvcc lets a LOCKSTEP_KERNEL function call only functions that are marked for the device too.
#define LOCKSTEP_CALLABLE __host__ __device__
#else
#define LOCKSTEP_KERNEL inline
#define LOCKSTEP_CALLABLE
#endif

namespace lockstep::kernel {

constexpr int most_ranks = 64;
/// The number of stages that each block of each rank has. A stage is a staging buffer that other
/// ranks can reach, and each has a flag.
constexpr int slots = 2;

/// The address of an element in the input, the output or a stage.
struct Place {
  enum class Area { input, output, stage };

  Area area;
  int rank;
  int slot;
  std::size_t offset;

  LOCKSTEP_KERNEL Place operator+(std::size_t more) const {
    return {area, rank, slot, offset + more};
  }
};

/// A strong signal releases and a strong wait acquires. A relaxed one orders no other access.
enum class Order { strong, relaxed };

/// The threads of a block divide the elements of each copy and reduce among them, and only `sync`
/// orders one thread's accesses after another's. Each signal and each wait is made by a single
/// thread.
class Block {
 public:
  LOCKSTEP_CALLABLE int rank() const { return rank_; }
  LOCKSTEP_CALLABLE int world() const { return world_; }
  LOCKSTEP_CALLABLE int block() const { return block_; }
  LOCKSTEP_CALLABLE int blocks() const { return blocks_; }
  LOCKSTEP_CALLABLE std::size_t count() const { return count_; }
  /// The number of elements in a stage. It is a multiple of `lanes`, and at least `lanes` for each
  /// rank.
  LOCKSTEP_CALLABLE std::size_t capacity() const { return capacity_; }
  /// Accesses are fastest at offsets that are multiples of this number of elements.
  LOCKSTEP_CALLABLE std::size_t lanes() const { return lanes_; }

  /// The input and the output may be the same memory. They are private to the rank, unless they are
  /// `registered`.
  LOCKSTEP_CALLABLE Place input() const { return {Place::Area::input, rank_, 0, 0}; }
  LOCKSTEP_CALLABLE Place output() const { return {Place::Area::output, rank_, 0, 0}; }
  /// Memory that this block shares with the same block of every other rank.
  LOCKSTEP_CALLABLE Place stage(int of_rank, int slot) const {
    return {Place::Area::stage, of_rank, slot, 0};
  }

  /// Returns 1, 2, 3 and so on. The count continues from one launch of this block to the next.
  LOCKSTEP_CALLABLE virtual std::uint64_t next_round() = 0;

  LOCKSTEP_CALLABLE virtual void copy(Place to, Place from, std::size_t elements,
                                      SourceLine source = {}) = 0;
  /// Combines from(0) to from(operands - 1) in that order, in f32 for 16-bit floats, and stores the
  /// result at to(0) to to(copies - 1).
  template <class To, class From>
  LOCKSTEP_CALLABLE void reduce(int copies, To to, int operands, From from, std::size_t elements,
                                SourceLine source = {}) {
    Place targets[most_ranks];
    Place sources[most_ranks];
    for (int i = 0; i < copies && i < most_ranks; ++i) targets[i] = to(i);
    for (int i = 0; i < operands && i < most_ranks; ++i) sources[i] = from(i);
    fold(targets, copies, sources, operands, elements, source);
  }

  /// A barrier for the threads of this block, like __syncthreads.
  LOCKSTEP_CALLABLE virtual void sync() = 0;
  /// Raises this block's flag, which starts at 0, to `epoch`. It releases the accesses that came
  /// before the last `sync`.
  LOCKSTEP_CALLABLE virtual void signal(int slot, std::uint64_t epoch, Order order = Order::strong,
                                        SourceLine source = {}) = 0;
  /// Waits until that rank's flag has reached `epoch`. It acquires on behalf of the accesses that
  /// come after the next `sync`.
  LOCKSTEP_CALLABLE virtual void wait_at_least(int of_rank, int slot, std::uint64_t epoch,
                                               Order order = Order::strong,
                                               SourceLine source = {}) = 0;

 protected:
  ~Block() = default;
  LOCKSTEP_CALLABLE virtual void fold(const Place* to, int copies, const Place* from, int operands,
                                      std::size_t elements, SourceLine source) = 0;

  int rank_ = 0;
  int world_ = 1;
  int block_ = 0;
  int blocks_ = 1;
  std::size_t count_ = 0;
  std::size_t capacity_ = 0;
  std::size_t lanes_ = 1;
  bool in_place_ = false;

 public:
  /// Whether every rank can reach the inputs and outputs of all ranks in this launch. A rank's
  /// buffers belong to its caller until its launch begins, and again once that launch ends. So a
  /// kernel needs a barrier before it touches a peer's buffers, and another before it returns.
  LOCKSTEP_CALLABLE virtual bool registered() { return false; }
  LOCKSTEP_CALLABLE bool in_place() const { return in_place_; }
  LOCKSTEP_CALLABLE Place input_of(int of_rank) const {
    return {Place::Area::input, of_rank, 0, 0};
  }
  LOCKSTEP_CALLABLE Place output_of(int of_rank) const {
    return {Place::Area::output, of_rank, 0, 0};
  }
};

struct Span {
  std::size_t first;
  std::size_t count;

  LOCKSTEP_KERNEL std::size_t end() const { return first + count; }
};

/// Divides `count` elements into `parts` shares and returns the one at `index`. Each starts at a
/// multiple of `lanes`, so the last ones may be short or empty.
LOCKSTEP_KERNEL Span share(std::size_t count, int index, int parts, std::size_t lanes) {
  if (parts == 1) return {0, count};
  const std::size_t row = lanes * static_cast<std::size_t>(parts);
  const std::size_t each = (count + row - 1) / row * lanes;
  const std::size_t start = each * static_cast<std::size_t>(index);
  if (start >= count) return {count, 0};
  return {start, count - start < each ? count - start : each};
}

/// Calls `work(span, round)` for each piece of this block's share; a piece fits a stage.
template <class Policy, class Work>
LOCKSTEP_KERNEL void for_each_piece(Policy& p, Work work) {
  const Span mine = share(p.count(), p.block(), p.blocks(), p.lanes());
  for (std::size_t at = mine.first; at < mine.end(); at += p.capacity()) {
    const std::size_t left = mine.end() - at;
    work(Span{at, left < p.capacity() ? left : p.capacity()}, p.next_round());
  }
}

/// A barrier across ranks. Everything that this block did before it, on any rank, is ordered before
/// everything that the block does after it.
template <class Policy>
LOCKSTEP_KERNEL void barrier(Policy& p, int slot, std::uint64_t epoch) {
  p.sync();
  p.signal(slot, epoch);
  for (int peer = 0; peer < p.world(); ++peer) {
    if (peer != p.rank()) p.wait_at_least(peer, slot, epoch);
  }
  p.sync();
}

struct Definition {
  static constexpr std::uint32_t present_version = 1;

  std::uint32_t version;
  const char* name;
  void (*all_reduce)(Block&);
};

}  // namespace lockstep::kernel

#ifdef __CUDACC__
#include <lockstep/detail/cuda_policy.hpp>

// This is the part of LOCKSTEP_DEFINE_KERNEL that compiles the function for GPUs.
#define LOCKSTEP_DEFINE_CUDA_KERNEL(FUNCTION)                                            \
  namespace {                                                                            \
  struct LockstepKernelBody {                                                            \
    template <class Policy>                                                              \
    LOCKSTEP_ON_GPU static void run(Policy& policy, const lockstep::gpu::FusedLaunch&) { \
      FUNCTION(policy);                                                                  \
    }                                                                                    \
  };                                                                                     \
  }                                                                                      \
  extern "C" __attribute__((visibility("default"))) const lockstep::gpu::CudaKernel*     \
  lockstep_cuda_kernel() {                                                               \
    static const lockstep::gpu::CudaKernel on_gpu{                                       \
        lockstep::gpu::CudaKernel::present_version,                                      \
        lockstep::gpu::launch_fused<LockstepKernelBody>};                                \
    return &on_gpu;                                                                      \
  }
#else
#define LOCKSTEP_DEFINE_CUDA_KERNEL(FUNCTION)
#endif

/// Makes a shared library a plug-in, from `template <class Policy> void FUNCTION(Policy&)`.
#define LOCKSTEP_DEFINE_KERNEL(NAME, FUNCTION)                                          \
  LOCKSTEP_DEFINE_CUDA_KERNEL(FUNCTION)                                                 \
  extern "C" __attribute__((visibility("default"))) const lockstep::kernel::Definition* \
  lockstep_kernel() {                                                                   \
    static const lockstep::kernel::Definition definition{                               \
        lockstep::kernel::Definition::present_version, NAME, FUNCTION};                 \
    return &definition;                                                                 \
  }
