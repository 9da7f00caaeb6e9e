#include "collectives/kernels/host.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include <fmt/core.h>
#include <hwy/cache_control.h>

#include "collectives/kernels/bodies.hpp"
#include "collectives/kernels/registered_buffers.hpp"
#include "collectives/reduce/reduce.hpp"
#include "collectives/reduce/vector_reduce.hpp"

namespace lockstep {
namespace {

using kernel::Order;
using kernel::Place;

constexpr std::size_t line_bytes = host_geometry.lane_bytes;
/// Data up to this size fits in the cache line of the slot's flag, so a call moves only that line.
/// Larger data starts on the next line, because otherwise each of the widest vectors would straddle
/// two lines.
constexpr std::size_t max_bytes_beside_flag = line_bytes / 2;
// These thresholds were chosen by measurement.
constexpr std::size_t max_one_shot_bytes = 1 << 10;
constexpr std::size_t max_one_shot_bytes_on_two_ranks = 32 << 10;
/// Up to this size, staging costs less than the second barrier that registered buffers need.
constexpr std::size_t max_staged_registered_bytes = 512;
/// Up to this size, a built-in kernel copies and adds with loops that need no set-up.
constexpr std::size_t max_small_bytes = 576;
/// Fetching more than this while waiting would take lines away from the peer that is writing them.
constexpr std::size_t max_bytes_fetched_early = 192;
/// Once a peer's flag has arrived, this much of its data is prefetched for writing.
constexpr std::size_t max_bytes_claimed = 2 << 10;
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

/// Copies a few cache lines without calling the C library, whose choice of a method would take
/// longer than the copy. The two ranges must not overlap.
void copy_small(std::byte* to, const std::byte* from, std::size_t bytes) {
  const auto in_steps_of = [&]<std::size_t step>() {
    for (std::size_t at = 0; at + step < bytes; at += step) {
      std::memcpy(to + at, from + at, step);
      asm volatile("");  // Otherwise the compiler would turn the loop into that very call.
    }
    std::memcpy(to + bytes - step, from + bytes - step, step);
  };
  if (bytes >= 32) return in_steps_of.operator()<32>();
  bytes >= 8 ? in_steps_of.operator()<8>() : in_steps_of.operator()<1>();
}

/// The kernel policy for the host: one block of one thread, working on shared memory.
class HostBlock final : public kernel::Block {
 public:
  HostBlock(const SharedStages& stages, int rank, Activity& activity, Waiting waiting)
      : stages_(stages), activity_(activity), waiting_(waiting) {
    rank_ = rank;
    world_ = stages.world();
  }

  /// Sets the buffers of the next launch. With `shared`, it may use those of the peers too.
  void set_buffers(const Operation& operation, const RegisteredBuffers* shared) {
    registered_ = shared != nullptr;
    if (registered_) {
      shared->locate(operation.input.data(), inputs_.data());
      shared->locate(operation.output.data(), outputs_.data());
    } else {
      inputs_[static_cast<std::size_t>(rank_)] = const_cast<std::byte*>(operation.input.data());
      outputs_[static_cast<std::size_t>(rank_)] = operation.output.data();
    }
  }

  /// Runs one launch.
  void run(Kernel::Body body, bool built_in, const Operation& operation, int divisor) {
    if (reduce_ == nullptr || operation.type.dtype != dtype_ || operation.op != op_)
      set_arithmetic(operation.type.dtype, operation.op);
    const std::size_t bytes = operation.output.size();
    count_ = operation.count;
    in_place_ = operation.in_place;
    divisor_ = divisor;
    streams_output_ = !in_place_ && bytes >= min_streamed_bytes;
    is_small_ = built_in && bytes <= max_small_bytes;
    // Moving the data within its slot is safe only for the built-in kernels, which are known to
    // order all uses of a slot, whatever their offsets.
    const bool beside_flag = built_in && bytes <= max_bytes_beside_flag;
    stage_offset_ = beside_flag ? line_bytes - max_bytes_beside_flag : line_bytes;
    const bool is_one_shot = body == kernel::one_shot_body;
    swaps_flags_ = built_in && world_ == 2;
    swaps_stages_ = swaps_flags_ && is_one_shot;
    staged_bytes_ = registered_ ? 0 : bytes;
    if (!built_in) return body(*this);
    run_inlined(!is_one_shot);
  }

  /// The rank for which a wait timed out, if any.
  const std::optional<int>& missing_peer() const { return missing_peer_; }

  /// Returns every rank's handle. All ranks must call it, between launches.
  std::vector<SharedHandle> exchange(const SharedHandle& mine) {
    const std::size_t turn = ++exchanges_ % 2;
    stages_.mailbox(rank_).handles[turn] = mine;
    std::atomic_ref(stages_.mailbox(rank_).count).store(exchanges_, std::memory_order_release);
    std::vector<SharedHandle> all;
    for (int peer = 0; peer < world_; ++peer) {
      SharedStages::Mailbox& theirs = stages_.mailbox(peer);
      yield_until([&] { return std::atomic_ref(theirs.count).load() >= exchanges_; }, peer);
      if (missing_peer_) throw EnvironmentError(fmt::format("rank {} has shared no memory", peer));
      all.push_back(theirs.handles[turn]);
    }
    return all;
  }

  bool registered() override { return registered_; }
  std::uint64_t next_round() override { return ++round_; }

  void copy(Place to, Place from, std::size_t elements, SourceLine /*source*/ = {}) override {
    if (elements == 0) return;
    const std::size_t bytes = elements * element_size_;
    if (is_small_) {
      copy_small(address(to), address(from), bytes);
    } else if (streams(to)) {
      reduce_function_for(DType::u8, Op::sum)(
          {std::array{address(to)}, std::array<const std::byte*, 1>{address(from)}, bytes, 1, 1});
    } else {
      std::memmove(address(to), address(from), bytes);
    }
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
    const std::byte* data = slot_of(peer, slot, swaps_stages_) + line_bytes;
    const std::size_t early =
        is_beside_flag() || staged_bytes_ > max_bytes_fetched_early ? 0 : staged_bytes_;
    load_fence();
    for (int left = waiting_.spins ? spin_count : 1; left > 0; --left) {
      if (arrived()) return claim_lines(data, slot);
      hwy::Pause();
      // A small call's time is spent moving cache lines between cores, so the peer's data is
      // fetched along with its flag.
      for (std::size_t at = 0; at < early; at += line_bytes) __builtin_prefetch(data + at);
    }
    yield_until(arrived, peer);
  }

  /// Does the same as `Block::reduce`, but without first building a list of places.
  template <class To, class From>
  void reduce(int copies, To to, int operands, From from, std::size_t elements) {
    if (copies == 1 && operands == 2 && is_small_ && divisor_ == 1)
      return reduce_pair_(address(to(0)), address(from(0)), address(from(1)), elements);
    // These are left uninitialised, because clearing them measurably slows a small call.
    std::array<std::byte*, kernel::most_ranks> targets;
    std::array<const std::byte*, kernel::most_ranks> sources;
    for (int i = 0; i < copies; ++i) targets.at(static_cast<std::size_t>(i)) = address(to(i));
    for (int i = 0; i < operands; ++i) sources.at(static_cast<std::size_t>(i)) = address(from(i));
    // Stores can bypass the caches only for the copies that are aligned like the first.
    const auto is_streamed = [&](int i) { return streams(to(i)) && to(i).offset == to(0).offset; };
    int streamed = 0;
    while (streamed < copies && is_streamed(streamed)) ++streamed;
    reduce_({{targets.data(), static_cast<std::size_t>(copies)},
             {sources.data(), static_cast<std::size_t>(operands)},
             elements,
             divisor_,
             static_cast<std::size_t>(streamed)});
  }

 private:
  /// Runs a built-in kernel with every policy call inlined. Virtual calls would take a third of a
  /// small call's time.
  [[gnu::flatten]] void run_inlined(bool is_two_shot) { kernel::built_in(*this, is_two_shot); }

  [[gnu::noinline]] void set_arithmetic(DType dtype, Op op) {
    dtype_ = dtype;
    op_ = op;
    element_size_ = size_of(dtype);
    capacity_ = host_geometry.stage_bytes / element_size_;
    lanes_ = line_bytes / element_size_;
    reduce_ = reduce_function_for(dtype, op);
    reduce_pair_ = pair_function_for(dtype, op);
  }

  bool is_beside_flag() const { return stage_offset_ < line_bytes; }

  /// Starts to take ownership of the lines that this rank writes in the next round. If the stages
  /// are swapped, those are the lines that it is about to read, and one transfer serves for both.
  void claim_lines(const std::byte* peers_data, int slot) const {
    if (swaps_stages_) {
      const std::size_t bytes = is_beside_flag() ? 0 : std::min(staged_bytes_, max_bytes_claimed);
      for (std::size_t at = 0; at < bytes; at += line_bytes) prefetch_for_write(peers_data + at);
    } else if (!swaps_flags_ && staged_bytes_ <= max_small_bytes) {
      for (std::size_t at = 0; at < stage_offset_ + staged_bytes_; at += line_bytes)
        prefetch_for_write(stages_.slot(rank_, 1 - slot) + at);
    }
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
  /// Once a core has read a cache line it owns that line, and can write it at no cost. So two ranks
  /// swap a pair of slots every round: each writes the slot that it has just read, which its peer
  /// no longer touches. All built-in kernels keep their flags there. Only one-shot keeps its data
  /// there too, because two-shot still reads its own stage after its last barrier.
  std::byte* slot_of(int rank, int slot, bool swapped) const {
    return swapped ? stages_.slot(2, rank ^ static_cast<int>(round_ % 2))
                   : stages_.slot(rank, slot);
  }

  std::atomic_ref<std::uint64_t> flag(int rank, int slot) const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(slot_of(rank, slot, swaps_flags_)));
  }

  std::byte* address(const Place& place) const {
    const auto rank = static_cast<std::size_t>(place.rank);
    std::byte* start = place.area == Place::Area::input ? inputs_[rank]
                       : place.area == Place::Area::output
                           ? outputs_[rank]
                           : slot_of(place.rank, place.slot, swaps_stages_) + stage_offset_;
    return start + place.offset * element_size_;
  }

  const SharedStages& stages_;
  Activity& activity_;
  Waiting waiting_;
  std::uint64_t round_ = 0;
  std::uint64_t exchanges_ = 0;
  std::optional<int> missing_peer_;

  // These describe the current call.
  DType dtype_{};
  Op op_{};
  std::size_t element_size_ = 0;
  ReduceFunction reduce_ = nullptr;
  PairFunction reduce_pair_ = nullptr;
  int divisor_ = 1;
  std::size_t stage_offset_ = 0;  ///< The offset of the data within a slot, in bytes.
  std::size_t staged_bytes_ = 0;  ///< The size of the call, or 0 if it uses no stage.
  bool registered_ = false;
  /// Whether a built-in kernel has so little data that function calls would take most of its time.
  bool is_small_ = false;
  /// Whether the output is written with non-temporal stores.
  bool streams_output_ = false;
  // See `slot_of` for these two.
  bool swaps_flags_ = false;
  bool swaps_stages_ = false;
  /// These are by rank. Only this rank's are set, unless the buffers are registered.
  std::array<std::byte*, kernel::most_ranks> inputs_{};
  std::array<std::byte*, kernel::most_ranks> outputs_{};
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

  std::shared_ptr<std::byte[]> allocate_registered(std::size_t bytes) override {
    const Activity::Inside inside(activity_, "the sharing of a buffer");
    const auto unused = registered_.take_unused();
    SharedHandle mine{};
    const auto own = allocate_shareable(bytes, mine);
    std::vector<RegisteredBuffers::Part> parts;
    for (const SharedHandle& handle : block_.exchange(mine))
      parts.push_back(std::ssize(parts) == rank() ? own : map_shared(handle, bytes));
    return registered_.add(std::move(parts), bytes);
  }

 private:
  Completion execute(const Operation& operation) override { return execute_in({}, operation); }

  Completion execute_in(const Loop& loop, const Operation& operation) override {
    const Activity::Inside inside(activity_, "the kernel");
    loop.run([&] {
      launch(operation);
      return !block_.missing_peer();
    });
    if (!block_.missing_peer()) return {};
    return {.status = Completion::Status::timed_out,
            .error = fmt::format("gave up waiting for rank {}", *block_.missing_peer())};
  }

  void launch(const Operation& operation) {
    const std::size_t peers_bytes = operation.output.size() * static_cast<std::size_t>(world() - 1);
    const bool chooses = kernel_.for_small != kernel_.for_large;
    const bool registered =
        operation.registered && !(chooses && peers_bytes <= max_staged_registered_bytes);
    // One-shot saves a barrier but reads every peer's whole piece, so it suits only small calls. On
    // registered buffers it saves nothing.
    const bool small = !registered && peers_bytes <= (world() == 2 ? max_one_shot_bytes_on_two_ranks
                                                                   : max_one_shot_bytes);
    const int divisor = operation.op == Op::avg ? world() : 1;
    block_.set_buffers(operation, registered ? &registered_ : nullptr);
    block_.run(small ? kernel_.for_small : kernel_.for_large, kernel_.built_in, operation,
               kernel_.built_in ? divisor : 1);
    if (divisor > 1 && !kernel_.built_in) divide(operation.type.dtype, operation.output, divisor);
  }

  Kernel kernel_;
  Capabilities capabilities_ = kernel_capabilities();
  Activity& activity_;
  RegisteredBuffers registered_{rank()};
  HostBlock block_;
};

}  // namespace

std::unique_ptr<Communicator> connect_on_host(const Kernel& kernel, const SharedStages& stages,
                                              int rank, Activity& activity, Waiting waiting) {
  return std::make_unique<HostKernel>(kernel, stages, rank, activity, waiting);
}

}  // namespace lockstep
