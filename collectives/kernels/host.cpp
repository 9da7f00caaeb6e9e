#include "collectives/kernels/host.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include <fmt/core.h>
#include <hwy/cache_control.h>

#include "collectives/kernels/bodies.hpp"
#include "collectives/reduce/reduce.hpp"
#include "collectives/reduce/vector_reduce.hpp"
#include "collectives/support/files.hpp"

namespace lockstep {
namespace {

using kernel::Order;
using kernel::Place;

constexpr std::size_t line_bytes = host_geometry.lane_bytes;
/// Data up to this size fits in the cache line of the slot's flag, so a call moves only that line.
/// Larger data starts on the next line, because otherwise each of the widest vectors would straddle
/// two lines.
constexpr std::size_t max_bytes_beside_flag = line_bytes / 2;
constexpr std::size_t slot_bytes = host_geometry.stage_bytes + 4 * line_bytes;
// These thresholds were chosen by measurement.
constexpr std::size_t max_one_shot_bytes = 1 << 10;
constexpr std::size_t max_one_shot_bytes_on_two_ranks = 64 << 10;
constexpr std::size_t max_prefetched_lines = 10;
constexpr std::size_t min_streamed_bytes = 8 << 20;
constexpr int spin_count = 1'000;

/// Prefetches a cache line for writing.
void prefetch_for_write(const std::byte* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*line));  // The builtin would need a newer baseline.
#else
  __builtin_prefetch(line, 1);
#endif
}

/// Stops the loads that follow from running early. A poll that ran early would take the flag's
/// cache line away from a peer that is just about to write it.
void load_fence() {
#ifdef __x86_64__
  __builtin_ia32_lfence();
#endif
}

/// The kernel policy for the host: one block of one thread, working on shared memory.
class HostBlock final : public kernel::Block {
 public:
  HostBlock(const SharedStages& stages, int rank, Activity& activity, Waiting waiting)
      : shared_(stages.data()), activity_(activity), waiting_(waiting) {
    rank_ = rank;
    world_ = stages.world();
  }

  /// Runs one launch. If a wait timed out, returns the rank that it was waiting for.
  std::optional<int> run(Kernel::Body body, bool built_in, const Operation& operation,
                         int divisor) {
    if (const std::pair type_and_op(operation.type.dtype, operation.op);
        type_and_op != type_and_op_) {
      type_and_op_ = type_and_op;
      element_size_ = size_of(type_and_op.first);
      capacity_ = host_geometry.stage_bytes / element_size_;
      lanes_ = line_bytes / element_size_;
      reduce_ = reduce_function_for(type_and_op.first, type_and_op.second);
    }
    count_ = operation.count;
    // Moving the data within its slot is safe only for the built-in kernels, which are known to
    // order all uses of a slot, whatever their offsets.
    const bool beside_flag = built_in && operation.output.size() <= max_bytes_beside_flag;
    stage_offset_ = beside_flag ? line_bytes - max_bytes_beside_flag : line_bytes;
    prefetch_lines_ = (stage_offset_ + operation.output.size() + line_bytes - 1) / line_bytes;
    if (prefetch_lines_ > max_prefetched_lines) prefetch_lines_ = 0;
    input_ = const_cast<std::byte*>(operation.input.data());
    output_ = operation.output.data();
    divisor_ = divisor;
    streams_output_ = !operation.in_place && operation.output.size() >= min_streamed_bytes;
    const bool one_shot = body == Kernel::Body{kernel::one_shot<Block>};
    swaps_slots_ = one_shot && world_ == 2;
    if (one_shot) {
      run_inlined<kernel::one_shot<HostBlock>>();
    } else if (body == Kernel::Body{kernel::two_shot<Block>}) {
      run_inlined<kernel::two_shot<HostBlock>>();
    } else {
      body(*this);
    }
    return missing_peer_;
  }

  std::uint64_t next_round() override { return ++round_; }

  void copy(Place to, Place from, std::size_t elements, SourceLine /*source*/ = {}) override {
    if (elements == 0) return;
    if (!streams(to)) {
      std::memmove(address(to), address(from), elements * element_size_);
      return;
    }
    reduce_function_for(DType::u8, Op::sum)({std::array{address(to)},
                                             std::array<const std::byte*, 1>{address(from)},
                                             elements * element_size_, 1, true});
  }

  void sync() override {}

  void signal(int slot, std::uint64_t epoch, Order order = Order::strong,
              SourceLine /*source*/ = {}) override {
    if (order == Order::strong) {
      flag(rank_, slot).store(epoch, std::memory_order_release);
    } else {
      flag(rank_, slot).store(epoch, std::memory_order_relaxed);
    }
  }

  void wait_at_least(int peer, int slot, std::uint64_t epoch, Order order = Order::strong,
                     SourceLine /*source*/ = {}) override {
    const std::atomic_ref<std::uint64_t> theirs = flag(peer, slot);
    const auto arrived = [=] {
      return (order == Order::strong ? theirs.load(std::memory_order_acquire)
                                     : theirs.load(std::memory_order_relaxed)) >= epoch;
    };
    load_fence();
    for (int left = waiting_.spins ? spin_count : 1; left > 0; --left) {
      // A small call's time is spent moving cache lines between cores, so overlap those moves:
      // fetch the peer's data along with its flag, and the next round's lines during this round.
      if (arrived()) {
        for (std::size_t i = 0; i < prefetch_lines_ && !swaps_slots_; ++i)
          prefetch_for_write(slot_of(rank_, 1 - slot) + i * line_bytes);
        return;
      }
      hwy::Pause();
      for (std::size_t i = 1; i < prefetch_lines_; ++i)
        __builtin_prefetch(slot_of(peer, slot) + i * line_bytes);
    }
    yield_until(arrived, peer);
  }

  /// Does the same as `Block::reduce`, but without first building a list of places.
  template <class To, class From>
  void reduce(int copies, To to, int operands, From from, std::size_t elements) {
    // These are left uninitialised, because clearing them measurably slows a small call.
    std::array<std::byte*, kernel::most_ranks> targets;
    std::array<const std::byte*, kernel::most_ranks> sources;
    for (int i = 0; i < copies; ++i) targets.at(static_cast<std::size_t>(i)) = address(to(i));
    for (int i = 0; i < operands; ++i) sources.at(static_cast<std::size_t>(i)) = address(from(i));
    reduce_({{targets.data(), static_cast<std::size_t>(copies)},
             {sources.data(), static_cast<std::size_t>(operands)},
             elements,
             divisor_,
             streams(to(0))});
  }

 private:
  /// Runs a built-in kernel with every policy call inlined. Virtual calls would take a third of a
  /// small call's time.
  template <void (*body)(HostBlock&)>
  [[gnu::flatten, gnu::noinline]] void run_inlined() {
    body(*this);
  }

  template <class Arrived>
  [[gnu::noinline]] void yield_until(Arrived arrived, int peer) {
    for (const Stopwatch watch; !missing_peer_ && !arrived(); std::this_thread::yield()) {
      activity_.poll(Activity::Direction::receiving, peer, 0);
      if (watch.seconds() > waiting_.seconds) missing_peer_ = peer;
    }
    activity_.transfer();
  }

  void fold(const Place* to, int copies, const Place* from, int operands, std::size_t elements,
            SourceLine /*source*/) override {
    reduce(
        copies, [&](int i) { return to[i]; }, operands, [&](int i) { return from[i]; }, elements);
  }

  bool streams(const Place& to) const { return streams_output_ && to.area == Place::Area::output; }

  /// Returns the start of a slot, which is where its flag is.
  ///
  /// Once a core has read a cache line it owns that line, and can write it at no cost. So in
  /// one-shot on two ranks, the ranks swap slots every round: each writes the slot that it has just
  /// read, which its peer no longer touches. Those two slots are separate from the ranks' own,
  /// because two-shot still reads its own slot after its last barrier.
  std::byte* slot_of(int rank, int slot) const {
    if (swaps_slots_) {
      slot = rank ^ static_cast<int>(round_ % 2);
      rank = world_;
    }
    return shared_ + static_cast<std::size_t>(rank * kernel::slots + slot) * slot_bytes;
  }

  std::atomic_ref<std::uint64_t> flag(int rank, int slot) const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(slot_of(rank, slot)));
  }

  std::byte* address(const Place& place) const {
    std::byte* start = place.area == Place::Area::input ? input_
                       : place.area == Place::Area::output
                           ? output_
                           : slot_of(place.rank, place.slot) + stage_offset_;
    return start + place.offset * element_size_;
  }

  std::byte* shared_;
  Activity& activity_;
  Waiting waiting_;
  std::uint64_t round_ = 0;
  /// The rank for which a wait timed out, if any.
  std::optional<int> missing_peer_;

  // These describe the current call.
  std::optional<std::pair<DType, Op>> type_and_op_;
  std::size_t element_size_ = 0;
  std::size_t stage_offset_ = 0;    ///< The offset of the data within a slot, in bytes.
  std::size_t prefetch_lines_ = 0;  ///< How many cache lines of a slot to prefetch.
  std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  ReduceFunction reduce_ = nullptr;
  int divisor_ = 1;
  /// Whether the output is written with non-temporal stores.
  bool streams_output_ = false;
  /// Whether two ranks swap their slots every round. See `slot_of`.
  bool swaps_slots_ = false;
};

class HostKernel final : public Communicator {
 public:
  HostKernel(Kernel kernel, const SharedStages& stages, int rank, Activity& activity,
             Waiting waiting)
      : Communicator(rank, stages.world()),
        kernel_(std::move(kernel)),
        activity_(activity),
        block_(stages, rank, activity, waiting) {}

  const Capabilities& capabilities() const override { return capabilities_; }

 private:
  Completion execute(const Operation& operation) override { return execute_in({}, operation); }

  Completion execute_in(const Loop& loop, const Operation& operation) override {
    const Activity::Inside inside(activity_, "the kernel");
    std::optional<int> missing_peer;
    loop.run([&] { return !(missing_peer = launch(operation)); });
    if (!missing_peer) return {};
    return {.status = Completion::Status::timed_out,
            .error = fmt::format("gave up waiting for rank {}", *missing_peer)};
  }

  std::optional<int> launch(const Operation& operation) {
    // One-shot saves a barrier but reads every peer's whole piece, so it suits only small calls.
    const bool small = operation.output.size() * static_cast<std::size_t>(world() - 1) <=
                       (world() == 2 ? max_one_shot_bytes_on_two_ranks : max_one_shot_bytes);
    const int divisor = operation.op == Op::avg ? world() : 1;
    const auto missing_peer =
        block_.run(small ? kernel_.for_small : kernel_.for_large, kernel_.built_in, operation,
                   kernel_.built_in ? divisor : 1);
    if (divisor > 1 && !kernel_.built_in) divide(operation.type.dtype, operation.output, divisor);
    return missing_peer;
  }

  Kernel kernel_;
  Capabilities capabilities_ = kernel_capabilities();
  Activity& activity_;
  HostBlock block_;
};

}  // namespace

SharedStages::SharedStages(int world, const std::string& path) : world_(world) {
  const int owners = world == 2 ? 3 : world;  // Two ranks get an extra pair of slots to swap.
  const std::size_t bytes = static_cast<std::size_t>(owners * kernel::slots) * slot_bytes;
  const auto fail = [] { throw EnvironmentError("cannot share memory: " + last_error()); };
  Descriptor file;
  if (!path.empty()) {
    file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file) fail();
    // Reserve the space now. Otherwise a full disk would crash the kernel, which would be blamed.
    errno = ::posix_fallocate(file.get(), 0, static_cast<off_t>(bytes));
    if (errno != 0) fail();
  }
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | (file ? 0 : MAP_ANONYMOUS), file.get(), 0);
  if (start == MAP_FAILED) fail();
  mapping_ = {static_cast<std::byte*>(start), bytes};
}

SharedStages::~SharedStages() { ::munmap(mapping_.data(), mapping_.size()); }

std::unique_ptr<Communicator> connect_on_host(const Kernel& kernel, const SharedStages& stages,
                                              int rank, Activity& activity, Waiting waiting) {
  return std::make_unique<HostKernel>(kernel, stages, rank, activity, waiting);
}

}  // namespace lockstep
