#include "simulator/warps/async_copies.hpp"

namespace lockstep::sim {

template <class IsDue>
void AsyncCopies::finish_where(IsDue is_due) {
  std::vector<Pending> left;
  for (Pending& copy : pending_) {
    if (is_due(copy)) {
      finish(copy);
    } else {
      left.push_back(std::move(copy));
    }
  }
  pending_ = std::move(left);
}

void AsyncCopies::run(std::uint32_t pc, Lanes lanes) {
  const Instruction& instruction = warp_.instruction_at(pc);
  if (instruction.op == Op::start_copy) {
    return for_each_lane(lanes, [&](unsigned lane) { start(pc, lane); });
  }
  if (instruction.op == Op::commit_copies) {
    return for_each_lane(lanes, [&](unsigned lane) { ++commits(instruction, lane); });
  }
  const auto is_awaited = [&](const Pending& copy) {
    return (lanes >> copy.lane & 1) != 0 && !copy.barrier &&
           warp_.instruction_at(copy.pc).is_bulk == instruction.is_bulk &&
           commits(instruction, copy.lane) - copy.commits_before > instruction.number;
  };
  if (instruction.variant != Variant::reads_only) return finish_where(is_awaited);
  for (Pending& copy : pending_) {
    if (is_awaited(copy)) read(copy);
  }
}

void AsyncCopies::start(std::uint32_t pc, unsigned lane) {
  constexpr std::size_t most_pending = 1 << 16;
  const Instruction& instruction = warp_.instruction_at(pc);
  const auto source = [&](std::size_t index) {
    return warp_.row(instruction.sources[index])[lane];
  };
  const auto bytes = static_cast<std::uint32_t>(source(2));
  if (instruction.is_bulk ? bytes % 16 != 0 || bytes > max_shared_bytes
                          : bytes > instruction.bytes()) {
    warp_.fail(Incident::Kind::trap, lane, pc,
               fmt::format("gives cp.async the illegal size {}", bytes));
  }
  if (pending_.size() == most_pending) finish_where([](const Pending&) { return true; });
  Pending copy{lane, pc, commits(instruction, lane), source(0), source(1), bytes};
  if (instruction.sources.size() > 3) {
    copy.barrier = Locator(warp_, pc, Space::shared, 8, "writes").find(source(3), lane);
    ++warp_.block.cluster.signalling_copies;
  }
  pending_.push_back(std::move(copy));
}

void AsyncCopies::read(Pending& copy) {
  if (!copy.data.empty()) return;
  Instruction load = warp_.instruction_at(copy.pc);
  load.ordering = {};
  const std::size_t unit = load.bytes();
  if (!load.is_bulk && copy.bytes_to_read < unit) {
    const auto start =
        std::as_writable_bytes(std::span(copy.data.emplace_back())).first(copy.bytes_to_read);
    return peek(warp_, copy.lane, copy.pc, copy.from, start);
  }
  WarpAccess access(warp_, copy.pc, load);
  Locator locator(warp_, copy.pc, load.space, unit, "reads");
  for (std::size_t at = 0; at < copy.bytes_to_read; at += unit) {
    access.read(locator.find(copy.from + at, copy.lane), copy.lane, copy.data.emplace_back());
  }
}

void AsyncCopies::finish(Pending& copy) {
  read(copy);
  const Instruction& instruction = warp_.instruction_at(copy.pc);
  const Space space = instruction.is_bulk && !copy.barrier ? Space::global : Space::shared;
  WarpAccess access(warp_, copy.pc);
  Locator locator(warp_, copy.pc, space, instruction.bytes(), "writes");
  for (std::size_t unit = 0; unit < copy.data.size(); ++unit) {
    const Target to = locator.find(copy.to + unit * instruction.bytes(), copy.lane);
    if (instruction.variant == Variant::none) {
      access.write(to, copy.lane, copy.data[unit]);
      continue;
    }
    for (std::size_t i = 0; i < instruction.elements; ++i) {
      access.update(to, copy.lane, i, value_at(copy.data[unit], i * instruction.width));
    }
  }
  if (!copy.barrier) return;
  const Instruction signal{.op = Op::atomic,
                           .variant = Variant::barrier_complete,
                           .ordering = {.strong = true, .releases = true, .scope = Scope::cluster},
                           .width = 8};
  WarpAccess(warp_, copy.pc, signal).update(*copy.barrier, copy.lane, 0, copy.bytes_to_read);
  --warp_.block.cluster.signalling_copies;
}

void AsyncCopies::finish_copies_to(const Target& barrier) {
  finish_where([&](const Pending& copy) {
    return copy.barrier && copy.barrier->allocation == barrier.allocation &&
           copy.barrier->offset == barrier.offset;
  });
}

void AsyncCopies::finish_bulk_copies() {
  finish_where([&](const Pending& copy) { return warp_.instruction_at(copy.pc).is_bulk; });
}

void finish_copies_to(Block& block, const Target& barrier) {
  if (block.cluster.signalling_copies == 0) return;
  for (const auto& neighbour : block.cluster.blocks) {
    for (const auto& warp : neighbour->warps) {
      if (warp->copies) warp->copies->finish_copies_to(barrier);
    }
  }
}

}  // namespace lockstep::sim
