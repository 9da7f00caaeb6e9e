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
#include "collectives/reduce/fold.hpp"
#include "collectives/reduce/reduce.hpp"
#include "collectives/support/files.hpp"

namespace lockstep {
namespace {

using kernel::Order;
using kernel::Place;

constexpr std::size_t line_bytes = host_geometry.lane_bytes;
/// So much fits into the flag's own cache line, and then a call moves just that line. Larger stages
/// start on the next, or the widest vectors would each straddle two.
constexpr std::size_t most_bytes_beside_flag = line_bytes / 2;
constexpr std::size_t slot_bytes = host_geometry.stage_bytes + 4 * line_bytes;
// These come from measuring.
constexpr std::size_t most_one_shot_bytes = 1 << 10;
constexpr std::size_t most_one_shot_bytes_in_a_pair = 64 << 10;
constexpr std::size_t most_prefetched_lines = 10;
constexpr std::size_t least_streamed_bytes = 8 << 20;
constexpr int spins = 1'000;

/// Asks for a cache line in order to write it.
void claim(const std::byte* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*line));  // The builtin would need a newer baseline.
#else
  __builtin_prefetch(line, 1);
#endif
}

/// A poll that ran ahead would take the flag's line from a peer that is just about to write it.
void hold_back_loads() {
#ifdef __x86_64__
  __builtin_ia32_lfence();
#endif
}

class HostBlock final : public kernel::Block {
 public:
  HostBlock(const SharedStages& stages, int rank, Activity& activity, Waiting waiting)
      : shared_(stages.data()), activity_(activity), waiting_(waiting) {
    rank_ = rank;
    world_ = stages.world();
  }

  /// Returns the rank that was waited for in vain, if any.
  std::optional<int> run(Kernel::Body body, bool built_in, const Operation& operation,
                         int divisor) {
    if (const std::pair kind(operation.type.dtype, operation.op); kind != kind_) {
      kind_ = kind;
      size_ = size_of(kind.first);
      capacity_ = host_geometry.stage_bytes / size_;
      lanes_ = line_bytes / size_;
      fold_ = fold_for(kind.first, kind.second);
    }
    count_ = operation.count;
    // Only of the built-ins is it known that a slot's users are ordered, whatever their offsets.
    const bool beside_flag = built_in && operation.output.size() <= most_bytes_beside_flag;
    stage_at_ = beside_flag ? line_bytes - most_bytes_beside_flag : line_bytes;
    lines_ = (stage_at_ + operation.output.size() + line_bytes - 1) / line_bytes;
    if (lines_ > most_prefetched_lines) lines_ = 0;
    input_ = const_cast<std::byte*>(operation.input.data());
    output_ = operation.output.data();
    divisor_ = divisor;
    streams_ = !operation.in_place && operation.output.size() >= least_streamed_bytes;
    const bool one_shot = body == Kernel::Body{kernel::one_shot<Block>};
    swaps_ = one_shot && world_ == 2;
    if (one_shot) {
      run_inlined<kernel::one_shot<HostBlock>>();
    } else if (body == Kernel::Body{kernel::two_shot<Block>}) {
      run_inlined<kernel::two_shot<HostBlock>>();
    } else {
      body(*this);
    }
    return absent_;
  }

  std::uint64_t next_round() override { return ++round_; }

  void copy(Place to, Place from, std::size_t elements, SourceLine /*source*/ = {}) override {
    if (elements == 0) return;
    if (!streams(to)) {
      std::memmove(address(to), address(from), elements * size_);
      return;
    }
    fold_for(DType::u8,
             Op::sum)({std::array{address(to)}, std::array<const std::byte*, 1>{address(from)},
                       elements * size_, 1, true});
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
    hold_back_loads();
    for (int left = waiting_.spins ? spins : 1; left > 0; --left) {
      // A small call takes as long as its lines' trips between cores, so those are made to overlap:
      // the peer's data comes with its flag, and the next round's lines during this one.
      if (arrived()) {
        for (std::size_t i = 0; i < lines_ && !swaps_; ++i)
          claim(slot_of(rank_, 1 - slot) + i * line_bytes);
        return;
      }
      hwy::Pause();
      for (std::size_t i = 1; i < lines_; ++i)
        __builtin_prefetch(slot_of(peer, slot) + i * line_bytes);
    }
    yield_until(arrived, peer);
  }

  /// As Block's, with no list of places between.
  template <class To, class From>
  void reduce(int copies, To to, int operands, From from, std::size_t elements) {
    // Left uninitialised, which shows in the time of a small call.
    std::array<std::byte*, kernel::most_ranks> targets;
    std::array<const std::byte*, kernel::most_ranks> sources;
    for (int i = 0; i < copies; ++i) targets.at(static_cast<std::size_t>(i)) = address(to(i));
    for (int i = 0; i < operands; ++i) sources.at(static_cast<std::size_t>(i)) = address(from(i));
    fold_({{targets.data(), static_cast<std::size_t>(copies)},
           {sources.data(), static_cast<std::size_t>(operands)},
           elements,
           divisor_,
           streams(to(0))});
  }

 private:
  /// Virtual calls would take a third of a small call's time.
  template <void (*body)(HostBlock&)>
  [[gnu::flatten, gnu::noinline]] void run_inlined() {
    body(*this);
  }

  template <class Arrived>
  [[gnu::noinline]] void yield_until(Arrived arrived, int peer) {
    for (const Stopwatch watch; !absent_ && !arrived(); std::this_thread::yield()) {
      activity_.poll(Activity::Direction::receiving, peer, 0);
      if (watch.seconds() > waiting_.seconds) absent_ = peer;
    }
    activity_.transfer();
  }

  void fold(const Place* to, int copies, const Place* from, int operands, std::size_t elements,
            SourceLine /*source*/) override {
    reduce(
        copies, [&](int i) { return to[i]; }, operands, [&](int i) { return from[i]; }, elements);
  }

  bool streams(const Place& to) const { return streams_ && to.area == Place::Area::output; }

  /// A line that a core has read is then its own, and costs nothing to write. So in one-shot, each
  /// rank of a pair writes where it has just read, which the other no longer touches. Those two
  /// stages lie apart, since two-shot reads its own after its last barrier.
  std::byte* slot_of(int rank, int slot) const {
    if (swaps_) {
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
                           : slot_of(place.rank, place.slot) + stage_at_;
    return start + place.offset * size_;
  }

  std::byte* shared_;
  Activity& activity_;
  Waiting waiting_;
  std::uint64_t round_ = 0;
  std::optional<int> absent_;

  // Of the present call.
  std::optional<std::pair<DType, Op>> kind_;
  std::size_t size_ = 0;
  std::size_t stage_at_ = 0;  ///< In its slot.
  std::size_t lines_ = 0;     ///< To prefetch.
  std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  Fold fold_ = nullptr;
  int divisor_ = 1;
  bool streams_ = false;
  bool swaps_ = false;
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
    std::optional<int> absent;
    loop.run([&] { return !(absent = launch(operation)); });
    if (!absent) return {};
    return {.status = Completion::Status::timed_out,
            .error = fmt::format("gave up waiting for rank {}", *absent)};
  }

  std::optional<int> launch(const Operation& operation) {
    // One-shot reads every peer's whole piece, to save a barrier.
    const bool small = operation.output.size() * static_cast<std::size_t>(world() - 1) <=
                       (world() == 2 ? most_one_shot_bytes_in_a_pair : most_one_shot_bytes);
    const int divisor = operation.op == Op::avg ? world() : 1;
    const auto absent = block_.run(small ? kernel_.for_small : kernel_.for_large, kernel_.built_in,
                                   operation, kernel_.built_in ? divisor : 1);
    if (divisor > 1 && !kernel_.built_in) divide(operation.type.dtype, operation.output, divisor);
    return absent;
  }

  Kernel kernel_;
  Capabilities capabilities_ = kernel_capabilities();
  Activity& activity_;
  HostBlock block_;
};

}  // namespace

SharedStages::SharedStages(int world, const std::string& path) : world_(world) {
  const int owners = world == 2 ? 3 : world;  // A pair has two more stages, to swap.
  const std::size_t bytes = static_cast<std::size_t>(owners * kernel::slots) * slot_bytes;
  const auto fail = [] { throw EnvironmentError("cannot share memory: " + last_error()); };
  Descriptor file;
  if (!path.empty()) {
    file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file) fail();
    // Reserved now, or a full disk would crash the kernel and be blamed on it.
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
