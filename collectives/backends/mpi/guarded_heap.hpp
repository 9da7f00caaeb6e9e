#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "collectives/core/heap_fault.hpp"

namespace lockstep::mpi {

/// A heap for the user's function, in which every block ends at a page that cannot be accessed, and
/// a freed block cannot be accessed either. Known bytes before a block, and in the few bytes that
/// alignment leaves after it, catch the remaining writes.
///
/// It is used from inside malloc, so it never calls that, and needs no constructor.
class GuardedHeap {
 public:
  /// The live blocks, and the place where the newest was allocated.
  struct Usage {
    std::size_t bytes = 0;
    const void* newest_from = nullptr;
    bool is_full = false;  ///< Some size of block has no room left.
  };

  /// Guards the next blocks, up to a number that keeps the call quick. With `garbage`, they are
  /// filled with a huge value.
  void start_guarding(bool garbage);
  void stop_guarding() { allowance_ = 0; }
  bool is_guarding() const { return allowance_.load(std::memory_order_relaxed) > 0; }

  /// Returns null if the block cannot be guarded, and must come from the ordinary heap.
  void* allocate(std::size_t size, std::size_t alignment, const void* caller);
  bool owns(const void* address) const {
    return arena_ != nullptr && offset_in_arena(address) < size_classes * class_span;
  }
  // These two need an address that it owns.
  void release(void* address, const void* caller);
  std::size_t size_at(const void* address) const;

  Usage usage() const;
  /// Returns the first damage or bad free since the last time.
  std::optional<HeapFault> take_fault();
  /// Says what an access that faulted at this address has hit. It is safe in a signal handler.
  std::optional<HeapFault> explain(const void* address) const;

 private:
  // Blocks are sorted into classes of 1, 2, 4 and so on pages. Each class has a range of addresses,
  // which is cut into slots of that many pages and a guard.
  static constexpr std::size_t size_classes = 19;
  static constexpr std::size_t class_span = std::size_t{8} << 30;
  static constexpr std::size_t max_slots = 2048;

  struct Block {
    std::byte* start = nullptr;
    std::size_t size = 0;
    const void* allocated_at = nullptr;
    const void* freed_at = nullptr;  ///< It is null while the block is in use.
  };
  struct SizeClass {
    std::array<Block, max_slots> blocks{};
    std::size_t used = 0;
    /// A queue of the slots that have been freed, so that the oldest is used again first.
    std::array<std::uint16_t, max_slots> freed{};
    std::size_t first_freed = 0;
    std::size_t freed_count = 0;
  };
  struct Slot {
    std::size_t size_class;
    std::size_t index;
  };
  struct Fault {
    Cause cause;
    std::ptrdiff_t offset;
    Block block;
  };

  static HeapFault located(const Fault& fault);
  std::size_t offset_in_arena(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) -
           reinterpret_cast<std::uintptr_t>(arena_.load());
  }
  std::optional<Slot> slot_at(const void* address) const;
  std::optional<Slot> take_slot(std::size_t size_class);
  void check_edges(const Block& block);

  std::atomic<std::byte*> arena_ = nullptr;
  std::atomic<int> allowance_ = 0;
  bool garbage_ = false;
  mutable std::mutex mutex_;
  std::array<SizeClass, size_classes> classes_{};
  Usage usage_;
  std::optional<Fault> fault_;
};

GuardedHeap& guarded_heap();

}  // namespace lockstep::mpi
