#include "collectives/backends/mpi/guarded_heap.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <span>
#include <utility>

namespace lockstep::mpi {
namespace {

/// Each guarded block costs two system calls.
constexpr int max_guarded_blocks_per_call = 256;
constexpr std::size_t max_blocks_checked_per_class = 64;
constexpr std::size_t slot_guard_bytes = 64 << 10;
constexpr std::size_t known_bytes_before = 64;
constexpr std::byte edge_byte{0xa7};
constexpr int garbage_byte = 0x7b;
/// A freed slot keeps its pages, since page faults would take most of a check's time. Above this
/// size it gives them back.
constexpr std::size_t max_kept_bytes = 32 << 20;

constinit GuardedHeap the_guarded_heap;

std::size_t heap_page_bytes() { return static_cast<std::size_t>(::getpagesize()); }
std::size_t room_in(std::size_t size_class) { return heap_page_bytes() << size_class; }
std::size_t stride_of(std::size_t size_class) { return room_in(size_class) + slot_guard_bytes; }

/// A use after free shows only until the slot is used again, so some freed slots are held back.
std::size_t slots_held_back(std::size_t size_class) {
  return room_in(size_class) <= (64 << 10) ? 32 : 1;
}

/// The pages that hold a block and the known bytes round it.
std::span<std::byte> pages_round(std::byte* start, std::size_t size) {
  const auto into_page = [](const std::byte* at) {
    return reinterpret_cast<std::uintptr_t>(at) % heap_page_bytes();
  };
  std::byte* first = start - known_bytes_before;
  std::byte* last = start + size - 1;
  return {first - into_page(first), last - into_page(last) + heap_page_bytes()};
}

}  // namespace

GuardedHeap& guarded_heap() { return the_guarded_heap; }

void GuardedHeap::start_guarding(bool garbage) {
  if (arena_ == nullptr) {
    void* arena = ::mmap(nullptr, size_classes * class_span, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED) return;
    arena_ = static_cast<std::byte*>(arena);
  }
  garbage_ = garbage;
  allowance_ = max_guarded_blocks_per_call;
}

std::optional<GuardedHeap::Slot> GuardedHeap::take_slot(std::size_t size_class) {
  SizeClass& own = classes_[size_class];
  const bool has_new_slots = own.used < std::min(max_slots, class_span / stride_of(size_class));
  if (own.freed_count > (has_new_slots ? slots_held_back(size_class) : 0)) {
    --own.freed_count;
    return Slot{size_class, own.freed[own.first_freed++ % max_slots]};
  }
  if (has_new_slots) return Slot{size_class, own.used++};
  usage_.is_full = true;
  return std::nullopt;
}

void* GuardedHeap::allocate(std::size_t size, std::size_t alignment, const void* caller) {
  alignment = std::max(alignment, alignof(std::max_align_t));
  if (size > room_in(size_classes - 2) || alignment > heap_page_bytes() ||
      !std::has_single_bit(alignment) || allowance_-- <= 0)
    return nullptr;
  const std::size_t padded = (size + alignment - 1) / alignment * alignment;
  std::size_t size_class = 0;
  while (room_in(size_class) < padded + known_bytes_before) ++size_class;
  const std::scoped_lock lock(mutex_);
  const std::optional<Slot> slot = take_slot(size_class);
  if (!slot) return nullptr;
  std::byte* end =
      arena_ + size_class * class_span + slot->index * stride_of(size_class) + room_in(size_class);
  std::byte* start = end - padded;
  const std::span pages = pages_round(start, size);
  if (::mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) != 0) return nullptr;
  if (size > max_kept_bytes) ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
  std::fill(start - known_bytes_before, start, edge_byte);
  std::fill(start + size, end, edge_byte);
  if (garbage_) std::memset(start, garbage_byte, size);
  classes_[size_class].blocks[slot->index] = {start, size, caller};
  usage_.bytes += size;
  usage_.newest_from = caller;
  return start;
}

std::optional<GuardedHeap::Slot> GuardedHeap::slot_at(const void* address) const {
  if (!owns(address)) return std::nullopt;
  const std::size_t size_class = offset_in_arena(address) / class_span;
  const std::size_t index = offset_in_arena(address) % class_span / stride_of(size_class);
  if (index >= classes_[size_class].used) return std::nullopt;
  return Slot{size_class, index};
}

/// It mends what it finds, so that one stray write is reported once.
void GuardedHeap::check_edges(const Block& block) {
  std::byte* end = block.start + block.size;
  const std::span after(end, std::to_address(pages_round(block.start, block.size).end()));
  for (const std::span edge : {after, std::span(block.start - known_bytes_before, block.start)}) {
    const auto changed = std::ranges::find_if(edge, [](std::byte one) { return one != edge_byte; });
    if (changed == edge.end()) continue;
    if (!fault_) fault_ = {Cause::heap_overrun, &*changed - block.start, block};
    std::ranges::fill(edge, edge_byte);
  }
}

void GuardedHeap::release(void* address, const void* caller) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Slot> slot = slot_at(address);
  if (!slot) return;
  SizeClass& own = classes_[slot->size_class];
  Block& block = own.blocks[slot->index];
  if (block.freed_at != nullptr || block.start != address) {
    if (!fault_) fault_ = {Cause::bad_free, static_cast<std::byte*>(address) - block.start, block};
    return;
  }
  check_edges(block);
  const std::span pages = pages_round(block.start, block.size);
  if (block.size > max_kept_bytes) ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
  ::mprotect(pages.data(), pages.size(), PROT_NONE);
  block.freed_at = caller;
  usage_.bytes -= block.size;
  own.freed[(own.first_freed + own.freed_count++) % max_slots] =
      static_cast<std::uint16_t>(slot->index);
}

std::size_t GuardedHeap::size_at(const void* address) const {
  const std::optional<Slot> slot = slot_at(address);
  return slot ? classes_[slot->size_class].blocks[slot->index].size : 0;
}

GuardedHeap::Usage GuardedHeap::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

std::optional<HeapFault> GuardedHeap::take_fault() {
  const std::scoped_lock lock(mutex_);
  // Scratch memory that is kept from call to call may never be freed.
  for (const SizeClass& own : classes_) {
    for (const Block& block :
         std::span(own.blocks).first(std::min(own.used, max_blocks_checked_per_class))) {
      if (block.start != nullptr && block.freed_at == nullptr) check_edges(block);
    }
  }
  return fault_ ? std::optional(located(*std::exchange(fault_, {}))) : std::nullopt;
}

std::optional<HeapFault> GuardedHeap::explain(const void* address) const {
  const std::optional<Slot> slot = slot_at(address);
  if (!slot) return std::nullopt;
  const Block& block = classes_[slot->size_class].blocks[slot->index];
  const std::ptrdiff_t offset = static_cast<const std::byte*>(address) - block.start;
  return located(
      {block.freed_at != nullptr ? Cause::use_after_free : Cause::heap_overrun, offset, block});
}

HeapFault GuardedHeap::located(const Fault& fault) {
  return {fault.cause, fault.offset, fault.block.size, locate_call(fault.block.allocated_at),
          locate_call(fault.block.freed_at)};
}

}  // namespace lockstep::mpi
