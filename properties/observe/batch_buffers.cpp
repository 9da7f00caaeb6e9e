#include "properties/observe/batch_buffers.hpp"

namespace lockstep {
namespace {

/// Memory that is never touched costs the simulator nothing.
constexpr std::size_t slot_granule = 16 << 20;
constexpr std::size_t pinned_granule = 1 << 20;
constexpr std::size_t pinned_alignment = 64;

std::size_t next_multiple(std::size_t bytes, std::size_t granule) {
  return (bytes / granule + 1) * granule;
}

}  // namespace

void BatchBuffers::begin_batch() {
  for (Slot& slot : slots_) slot.name.clear();
  for (PinnedBlock& block : pinned_) block.used = 0;
}

Bytes BatchBuffers::place(std::string_view name, std::size_t bytes, Edge edge, std::size_t gap,
                          Memory& memory, const RegisteredAllocator& allocator) {
  const bool registered = allocator != nullptr;
  const auto fits = [&](const Slot& slot) {
    return slot.registered == registered && bytes + gap < slot.block.bytes;
  };
  const auto start_in = [&](const Slot& slot) {
    return slot.block.data.get() + (edge == Edge::front ? gap : slot.block.bytes - gap - bytes);
  };
  for (const Slot& slot : slots_) {
    if (slot.name == name && slot.buffer.size() == bytes && fits(slot) &&
        slot.buffer.data() == start_in(slot))
      return slot.buffer;
  }
  auto slot =
      std::ranges::find_if(slots_, [&](const Slot& any) { return any.name.empty() && fits(any); });
  if (slot == slots_.end()) {
    const std::size_t size = next_multiple(bytes + gap, slot_granule);
    slot = slots_.insert(
        slot, Slot{{registered ? allocator(size) : memory.allocate(size), size}, registered});
  }
  slot->name = name;
  slot->buffer = {start_in(*slot), bytes};
  gpu_.confine(slot->buffer, slot->name);
  return slot->buffer;
}

Bytes BatchBuffers::pinned(std::size_t bytes) {
  const std::size_t padded = next_multiple(bytes, pinned_alignment);
  auto found = std::ranges::find_if(
      pinned_, [&](const PinnedBlock& any) { return any.used + padded <= any.block.bytes; });
  if (found == pinned_.end()) {
    const std::size_t size = next_multiple(padded, pinned_granule);
    found = pinned_.insert(found, PinnedBlock{{gpu_.allocate_pinned(size), size}});
    gpu_.confine({found->block.data.get(), size}, "the host's copies");
  }
  found->used += padded;
  return {found->block.data.get() + found->used - padded, bytes};
}

Bytes BatchBuffers::fetch(ConstBytes buffer) {
  const Bytes copy = pinned(buffer.size());
  gpu_.queue_copy(copy, buffer);
  return copy;
}

}  // namespace lockstep
