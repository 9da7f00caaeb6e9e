// A warp's loads, stores, atomics and fences.

#include "simulator/warps/async_copies.hpp"
#include "simulator/warps/warp_access.hpp"

namespace lockstep::sim {
namespace {

/// Room for all the lanes' bytes, and for a whole word to be moved at the last of them.
using WarpBytes = std::array<std::byte, warp_size * sizeof(Payload) + sizeof(std::uint64_t)>;

/// Calls `visit` with each stretch of the lanes, in order. It may have only one lane.
template <class Visit>
void for_each_stretch(const Instruction& instruction, const Row& base, Lanes lanes,
                      bool may_be_long, Locator locator, Visit visit) {
  const std::size_t bytes = instruction.bytes();
  while (lanes != 0) {
    const unsigned lane = first_lane(lanes);
    const Target target = locator.find(base[lane] + instruction.number, lane);
    unsigned length = 1;
    if (may_be_long && !target.own && base[(lane + 1) % warp_size] == base[lane] + bytes) {
      const std::size_t most = std::min<std::size_t>(
          locator.room_from(target), static_cast<unsigned>(std::countr_one(lanes >> lane)));
      while (length < most && base[lane + length] == base[lane] + length * bytes) ++length;
    }
    visit(Stretch{target, lane, length});
    lanes &= static_cast<Lanes>(UINT64_MAX << (lane + length));
  }
}

/// Extends the value in the low bytes of a word, as this load does.
std::uint64_t extended(const Instruction& load, std::uint64_t word) {
  const int spare_bits = 64 - 8 * load.width;
  const std::uint64_t high = word << spare_bits;
  return load.is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(high) >> spare_bits)
                        : high >> spare_bits;
}

void load_lanes(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& load = warp.instruction_at(pc);
  WarpAccess access(warp, pc);
  Locator locator(warp, pc, load.space, load.bytes(), "reads");
  const Row& base = warp.row(load.sources[0]);
  Payload payload{};
  const auto element = [&](std::size_t i) {
    return extended(load, value_at(payload, i * load.width));
  };
  if (load.space == Space::parameter && load.sources[0] < 0 && lanes == all_lanes) {
    // Every warp starts with several of these, and all its lanes get the same.
    access.read(locator.find(base[0] + load.number, 0), 0, payload);
    for (std::size_t i = 0; i < load.elements; ++i) {
      warp.result_row(load.results[i]).fill(element(i));
    }
    return;
  }
  for_each_stretch(load, base, lanes, access.takes_stretches(), locator,
                   [&](const Stretch& stretch) {
                     if (stretch.lanes == 1) {
                       access.read(stretch.target, stretch.lane, payload);
                       for (std::size_t i = 0; i < load.elements; ++i)
                         warp.result_row(load.results[i])[stretch.lane] = element(i);
                       return;
                     }
                     WarpBytes bytes;
                     access.read(stretch, bytes.data());
                     const std::size_t stride = load.bytes();
                     for (std::size_t i = 0; i < load.elements; ++i) {
                       Row& row = warp.result_row(load.results[i]);
                       const std::byte* from = &bytes[i * load.width];
                       for (unsigned lane = 0; lane < stretch.lanes; ++lane, from += stride) {
                         std::uint64_t word = 0;
                         std::memcpy(&word, from, sizeof word);
                         row[stretch.lane + lane] = extended(load, word);
                       }
                     }
                   });
}

void store_lanes(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& store = warp.instruction_at(pc);
  WarpAccess access(warp, pc);
  const Locator locator(warp, pc, store.space, store.bytes(), "writes");
  const Row& base = warp.row(store.sources[0]);
  for_each_stretch(
      store, base, lanes, access.takes_stretches(), locator, [&](const Stretch& stretch) {
        if (stretch.lanes == 1) {
          Payload payload{};
          for (std::size_t i = 0; i < store.elements; ++i)
            put_value(payload, i * store.width, warp.row(store.sources[1 + i])[stretch.lane]);
          return access.write(stretch.target, stretch.lane, payload);
        }
        // Each element is moved as a whole word, whose spare bytes the next element overwrites.
        WarpBytes bytes;
        std::byte* to = bytes.data();
        for (unsigned lane = stretch.lane; lane < stretch.lane + stretch.lanes; ++lane) {
          for (std::size_t i = 0; i < store.elements; ++i, to += store.width)
            std::memcpy(to, &warp.row(store.sources[1 + i])[lane], sizeof(std::uint64_t));
        }
        access.write(stretch, bytes.data());
      });
}

void update_lanes(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& atomic = warp.instruction_at(pc);
  Locator locator(warp, pc, atomic.space, atomic.bytes(), "writes");
  const auto target_of = [&](unsigned lane) {
    const Target target = locator.find(warp.row(atomic.sources[0])[lane] + atomic.number, lane);
    if (target.own) warp.fail(Incident::Kind::trap, lane, pc, "uses an atomic on local memory");
    return target;
  };
  if (atomic.variant == Variant::barrier_test || atomic.variant == Variant::barrier_test_parity) {
    for_each_lane(lanes, [&](unsigned lane) { finish_copies_to(warp.block, target_of(lane)); });
  }
  WarpAccess access(warp, pc);
  for_each_lane(lanes, [&](unsigned lane) {
    const Target target = target_of(lane);
    for (std::size_t i = 0; i < atomic.elements; ++i) {
      const std::uint64_t result =
          access.update(target, lane, i, warp.row(atomic.sources[1 + i])[lane],
                        warp.row(atomic.sources.back())[lane]);
      if (!atomic.results.empty()) warp.result_row(atomic.results[i])[lane] = result;
    }
  });
}

}  // namespace

void access_memory(Warp& warp, std::uint32_t pc, Lanes lanes) {
  switch (warp.instruction_at(pc).op) {
    case Op::load: return load_lanes(warp, pc, lanes);
    case Op::store: return store_lanes(warp, pc, lanes);
    default: return update_lanes(warp, pc, lanes);
  }
}

void fence(Warp& warp, std::uint32_t pc, Lanes lanes) {
  MemoryModel& model = warp.hardware.memory;
  warp.spin->note_fence(pc);
  if (!model.conditions.weak_memory) return;
  const auto gpu = static_cast<std::size_t>(warp.grid.setting.gpu);
  for_each_lane(warp.agents.size() == 1 ? 1 : lanes, [&](unsigned lane) {
    warp.agent_of(lane).fence(warp.instruction_at(pc).ordering, warp.block.clock,
                              {&warp.block.fenced, &warp.block.cluster.fenced,
                               &model.fenced_on_gpu[gpu], &model.fenced_in_system},
                              model.fence_logs[gpu]);
    warp.hardware.work += 32;
  });
}

void peek(Warp& warp, unsigned lane, std::uint32_t pc, Address address, std::span<std::byte> to) {
  Locator locator(warp, pc, Space::generic, 1, "reads");
  for (std::byte& byte : to) {
    const Target target = locator.find(address++, lane);
    if (target.own) byte = *target.own;
    if (!target.own) target.allocation->peek(target.offset, {&byte, 1});
  }
}

}  // namespace lockstep::sim
