// The instructions that set registers from other registers, or from where the thread is.

#include <algorithm>

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {
namespace {

template <class Value>
void set_lanes(Row& row, Lanes lanes, Value value_in) {
  if (lanes == all_lanes) {
    for (unsigned lane = 0; lane < warp_size; ++lane) row[lane] = value_in(lane);
  } else {
    for_each_lane(lanes, [&](unsigned lane) { row[lane] = value_in(lane); });
  }
}

void move(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const auto copy = [&](std::size_t i, const Row& from) {
    set_lanes(warp.result_row(instruction.results[i]), lanes,
              [&](unsigned lane) { return from[lane]; });
  };
  if (instruction.results.size() == 1) return copy(0, warp.row(instruction.sources[0]));
  boost::container::static_vector<Row, max_vector_elements + 1> sources;
  for (const Register source : instruction.sources) sources.push_back(warp.row(source));
  for (std::size_t i = 0; i < sources.size(); ++i) copy(i, sources[i]);
}

void pack(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const unsigned bits = 8U * instruction.width;
  Row whole{};
  for (std::size_t i = 0; i < instruction.sources.size(); ++i) {
    const Row& part = warp.row(instruction.sources[i]);
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      whole[lane] |= (part[lane] & (UINT64_MAX >> (64 - bits))) << i * bits;
    }
  }
  set_lanes(warp.result_row(instruction.results[0]), lanes,
            [&](unsigned lane) { return whole[lane]; });
}

void unpack(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const Row whole = warp.row(instruction.sources[0]);
  for (std::size_t i = 0; i < instruction.results.size(); ++i) {
    set_lanes(warp.result_row(instruction.results[i]), lanes,
              [&](unsigned lane) { return whole[lane] >> i * 8 * instruction.width; });
  }
}

/// The clock is slow, so that a wait for a starved peer does not run into the kernel's own timeout.
/// It speeds up for a warp that only watches it, so that a delay loop ends soon.
std::uint64_t read_clock(Warp& warp) {
  constexpr std::uint64_t start = 1'000'000'000;
  constexpr std::uint64_t longest_step = 1 << 20;
  warp.clock_step = std::min(longest_step, warp.clock_step + warp.clock_step / 8 + 8);
  warp.clock_lead += warp.clock_step;
  return start + (warp.hardware.work - warp.hardware.work_at_restart) / 64 + warp.clock_lead;
}

/// Returns a special register that is the same in all lanes.
std::uint64_t uniform_value(Warp& warp, const Instruction& instruction) {
  const Grid::Setting& setting = warp.grid.setting;
  const Launch& launch = setting.launch;
  const auto along = [&](Dim3 value) {
    return std::array{value.x, value.y, value.z}.at(instruction.number);
  };
  const auto block = [&] {
    return along(
        warp.hardware.memory.operations[setting.operation].index_of_block(warp.block.number));
  };
  switch (instruction.variant) {
    case Variant::threads: return along(launch.block);
    case Variant::block: return block();
    case Variant::blocks: return along(launch.grid);
    case Variant::cluster: return block() / along(launch.cluster);
    case Variant::clusters: return along(launch.grid) / along(launch.cluster);
    case Variant::block_in_cluster: return block() % along(launch.cluster);
    case Variant::blocks_in_cluster: return along(launch.cluster);
    case Variant::rank_in_cluster: return warp.block.number % launch.cluster.size();
    case Variant::ranks_in_cluster: return launch.cluster.size();
    case Variant::explicit_cluster: return launch.cluster.size() > 1;
    case Variant::warp: return warp.index;
    case Variant::multiprocessor: return warp.block.number % resident_multiprocessors;
    case Variant::grid: return setting.operation;
    case Variant::clock: return read_clock(warp);
    case Variant::clock_high: return read_clock(warp) >> 32;
    case Variant::dynamic_shared_bytes: return launch.dynamic_shared_bytes;
    case Variant::workspace_high: return setting.workspace >> 32;
    case Variant::workspace_low: return setting.workspace & UINT32_MAX;
    default: return setting.variables.at(instruction.number);
  }
}

void read_special(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const auto set = [&](auto value_in) {
    set_lanes(warp.result_row(instruction.results[0]), lanes, value_in);
  };
  const Dim3 block = warp.grid.setting.launch.block;
  const std::uint32_t first = warp.index * warp_size;
  switch (instruction.variant) {
    case Variant::thread:
      if (block.x == block.size()) {
        return set([&](unsigned lane) { return instruction.number == 0 ? first + lane : 0; });
      }
      return set([&](unsigned lane) {
        const Dim3 thread = coordinates_in(block, first + lane);
        return std::array{thread.x, thread.y, thread.z}.at(instruction.number);
      });
    case Variant::lane: return set([](unsigned lane) { return lane; });
    case Variant::lanes_equal: return set([](unsigned lane) { return 1U << lane; });
    case Variant::lanes_below: return set([](unsigned lane) { return ~(all_lanes << lane); });
    case Variant::lanes_up_to: return set([](unsigned lane) { return ~(all_lanes << lane << 1); });
    case Variant::lanes_above: return set([](unsigned lane) { return all_lanes << lane << 1; });
    case Variant::lanes_from: return set([](unsigned lane) { return all_lanes << lane; });
    default: return set([value = uniform_value(warp, instruction)](unsigned) { return value; });
  }
}

void convert_address(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const Row& from = warp.row(instruction.sources[0]);
  const auto set = [&](auto convert) {
    set_lanes(warp.result_row(instruction.results[0]), lanes,
              [&](unsigned lane) -> std::uint64_t { return convert(from[lane], lane); });
  };
  const Space space = instruction.space;
  const Address window = window_of(space);
  const std::uint64_t ranks = warp.grid.setting.launch.cluster.size();
  constexpr Address rank_bits = Address{0xff} << shared_offset_bits;
  switch (instruction.variant) {
    case Variant::to_generic:
      return set([&](Address address, unsigned) {
        return window ? window | (address & UINT32_MAX) : address;
      });
    case Variant::from_generic:
      return set([&](Address address, unsigned) { return address - window; });
    case Variant::is_in_space:
      return set([&](Address address, unsigned) {
        return window ? is_in_window(address, space) : address >> 36 != first_window >> 36;
      });
    case Variant::rank_of:
      return set([&](Address address, unsigned) {
        const Address field = (address & rank_bits) >> shared_offset_bits;
        return field == 0 ? warp.block.number % ranks : field - 1;
      });
    default:
      return set([&](Address address, unsigned lane) {
        const Address rank = warp.row(instruction.sources[1])[lane] & UINT32_MAX;
        // A block's own variables keep their addresses, so that pointers to them compare equal.
        const Address field =
            rank == warp.block.number % ranks ? 0 : std::min<Address>(rank + 1, 0xff);
        return (address & ~rank_bits) | field << shared_offset_bits;
      });
  }
}

}  // namespace

void compute_value(Warp& warp, const Instruction& instruction, Lanes lanes) {
  constexpr std::uint64_t longest_sleep = 1000;  // PTX lets a sleep be as short as it likes.
  switch (instruction.op) {
    case Op::move: return move(warp, instruction, lanes);
    case Op::pack: return pack(warp, instruction, lanes);
    case Op::unpack: return unpack(warp, instruction, lanes);
    case Op::special: return read_special(warp, instruction, lanes);
    case Op::convert_address: return convert_address(warp, instruction, lanes);
    case Op::active_mask:
      return set_lanes(warp.result_row(instruction.results[0]), lanes,
                       [&](unsigned) { return lanes; });
    default:
      warp.clock_lead +=
          std::min(warp.row(instruction.sources[0])[first_lane(lanes)] & UINT32_MAX, longest_sleep);
  }
}

}  // namespace lockstep::sim
