// A warp's loads, stores, atomics and fences.

#include "simulator/warps/async_copies.hpp"
#include "simulator/warps/warp_access.hpp"

namespace lockstep::sim {
namespace {

void load_lanes(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& load = warp.instruction_at(pc);
  WarpAccess access(warp, pc);
  Locator locator(warp, pc, load.space, load.bytes(), "reads");
  const Row& base = warp.row(load.sources[0]);
  const int spare_bits = 64 - 8 * load.width;
  Payload payload{};
  const auto element = [&](std::size_t index) {
    const std::uint64_t high = value_at(payload, index * load.width) << spare_bits;
    return load.is_signed
               ? static_cast<std::uint64_t>(static_cast<std::int64_t>(high) >> spare_bits)
               : high >> spare_bits;
  };
  if (load.space == Space::parameter && load.sources[0] < 0 && lanes == all_lanes) {
    // Every warp starts with several of these, and all its lanes get the same.
    access.read(locator.find(base[0] + load.number, 0), 0, payload);
    for (std::size_t i = 0; i < load.elements; ++i) {
      warp.result_row(load.results[i]).fill(element(i));
    }
    return;
  }
  for_each_lane(lanes, [&](unsigned lane) {
    access.read(locator.find(base[lane] + load.number, lane), lane, payload);
    for (std::size_t i = 0; i < load.elements; ++i) {
      warp.result_row(load.results[i])[lane] = element(i);
    }
  });
}

void store_lanes(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& store = warp.instruction_at(pc);
  WarpAccess access(warp, pc);
  Locator locator(warp, pc, store.space, store.bytes(), "writes");
  const Row& base = warp.row(store.sources[0]);
  Payload payload{};
  for_each_lane(lanes, [&](unsigned lane) {
    const Target target = locator.find(base[lane] + store.number, lane);
    for (std::size_t i = 0; i < store.elements; ++i) {
      put_value(payload, i * store.width, warp.row(store.sources[1 + i])[lane]);
    }
    access.write(target, lane, payload);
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
