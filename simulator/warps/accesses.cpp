// Splits a warp's loads, stores and atomics into pieces for the memory model.

#include <algorithm>

#include "simulator/memory/accessor.hpp"
#include "simulator/warps/atomics.hpp"
#include "simulator/warps/locator.hpp"

namespace lockstep::sim {
namespace {

/// The bytes of one lane's access. It has a spare word, so that any element can be read as a word.
using Payload = std::array<std::byte, 40>;

std::uint64_t word_at(const Payload& payload, std::size_t at) {
  std::uint64_t word = 0;
  std::memcpy(&word, &payload[at], sizeof word);
  return word;
}

/// It overwrites the bytes after the value too, so a payload must be filled from its start.
void put_word(Payload& payload, std::size_t at, std::uint64_t word) {
  std::memcpy(&payload[at], &word, sizeof word);
}

class WarpAccess {
 public:
  WarpAccess(Warp& warp, std::uint32_t pc)
      : warp_(warp),
        model_(warp.hardware.memory),
        instruction_(warp.instruction_at(pc)),
        pc_(pc),
        piece_bytes_(model_.drops(Assumption::eight_bytes_do_not_tear)
                         ? instruction_.width
                         : std::min(instruction_.bytes(), cell_bytes)),
        is_traced_(instruction_.in_loop && warp.program.polling_loops > 0) {}
  WarpAccess(const WarpAccess&) = delete;
  WarpAccess& operator=(const WarpAccess&) = delete;
  ~WarpAccess() { warp_.hardware.work += model_.conditions.weak_memory ? pieces_ : pieces_ / 4; }

  void read(const Target& target, unsigned lane, Payload& payload) {
    const std::size_t bytes = instruction_.bytes();
    if (target.own) {
      std::memcpy(payload.data(), target.own, bytes);
      return;
    }
    Page& page = begin(target, lane);
    for (std::size_t at = 0; at < bytes; at += piece_bytes_) {
      const std::uint64_t value =
          accessor_->load(piece(page, target.offset + at, piece_bytes_, lane));
      put_word(payload, at, value);
      if (is_traced_ && instruction_.polls)
        warp_.spin->trace(lane, value ^ target.offset << 40 ^ at << 32);
    }
  }

  void write(const Target& target, unsigned lane, const Payload& payload) {
    const std::size_t bytes = instruction_.bytes();
    if (target.own) {
      std::memcpy(target.own, payload.data(), bytes);
      return;
    }
    Page& page = begin(target, lane);
    for (std::size_t at = 0; at < bytes; at += piece_bytes_) {
      accessor_->store(piece(page, target.offset + at, piece_bytes_, lane), word_at(payload, at));
    }
  }

  void update(const Target& target, unsigned lane) {
    if (target.own) warp_.fail(Incident::Kind::trap, lane, pc_, "uses an atomic on local memory");
    Page& page = begin(target, lane);
    const std::size_t width = instruction_.width;
    const bool has_result = !instruction_.results.empty();
    for (std::size_t element = 0; element < instruction_.elements; ++element) {
      const AtomicOperands operands{warp_.row(instruction_.sources[1 + element])[lane],
                                    warp_.row(instruction_.sources.back())[lane],
                                    target.allocation->is_shared_memory};
      const Piece place = piece(page, target.offset + element * width, width, lane);
      if (instruction_.variant == Variant::barrier_init) {
        return accessor_->store(place, atomic_write(instruction_, 0, operands).value());
      }
      bool changed = false;
      const std::uint64_t old = accessor_->update(place, has_result, [&](std::uint64_t value) {
        const std::optional<std::uint64_t> written = atomic_write(instruction_, value, operands);
        changed = written && *written != value;
        return written;
      });
      const std::uint64_t result = atomic_result(instruction_, old, operands);
      if (has_result) warp_.result_row(instruction_.results[element])[lane] = result;
      // A compare-and-swap that succeeds has got somewhere, even if it saw the same value last
      // time.
      if (is_traced_ && instruction_.polls)
        warp_.spin->trace(lane, changed ? ~std::uint64_t{warp_.block.clock} : result);
      pieces_ += 4;
    }
  }

 private:
  Piece piece(Page& page, std::size_t offset, std::size_t bytes, unsigned lane) {
    ++pieces_;
    return {page, offset % page_bytes, bytes, warp_.thread_of(lane)};
  }

  /// Gets ready for one lane's access, and returns the page that holds all of it.
  Page& begin(const Target& target, unsigned lane) {
    if (!accessor_ || warp_.agents.size() > 1) make_accessor(lane);
    Page& page = target.allocation->page_at(target.offset);
    if (is_traced_) warp_.spin->trace(lane, target.offset + (std::uint64_t{pc_} << 40));
    if (instruction_.polls && instruction_.in_loop) {
      const auto from = static_cast<std::uint32_t>(target.offset % page_bytes);
      warp_.spin->note_poll({&page, from, from + static_cast<std::uint32_t>(instruction_.bytes()),
                             pc_, Lanes{1} << lane, 0, instruction_.ordering.strong});
    }
    return page;
  }

  void make_accessor(unsigned lane) {
    const Ordering& ordering = instruction_.ordering;
    if (!accessor_) ++warp_.block.clock;
    if (instruction_.polls) warp_.clock_step = 0;
    Access access{{.time = warp_.block.clock}};
    access.pc = pc_ & 0xfffffU;
    access.polls = instruction_.polls;
    const bool waits = warp_.spin->still_waits_at(pc_) &&
                       (ordering.strong || ordering.uncached || warp_.spin->has_fenced());
    accessor_.emplace(model_, warp_.agent_of(lane), access, ordering,
                      waits ? Accessor::Mode::waiting : Accessor::Mode::ordinary);
    pieces_ += 4;
  }

  Warp& warp_;
  MemoryModel& model_;
  const Instruction& instruction_;
  const std::uint32_t pc_;
  const std::size_t piece_bytes_;
  const bool is_traced_;
  std::optional<Accessor> accessor_;
  std::uint64_t pieces_ = 0;
};

void load_lanes(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& load = warp.instruction_at(pc);
  WarpAccess access(warp, pc);
  Locator locator(warp, pc, load.space, load.bytes(), "reads");
  const Row& base = warp.row(load.sources[0]);
  const int spare_bits = 64 - 8 * load.width;
  Payload payload{};
  const auto element = [&](std::size_t index) {
    const std::uint64_t high = word_at(payload, index * load.width) << spare_bits;
    return load.is_signed
               ? static_cast<std::uint64_t>(static_cast<std::int64_t>(high) >> spare_bits)
               : high >> spare_bits;
  };
  if (load.space == Space::parameter && load.sources[0] < 0 && lanes == all_lanes) {
    // Every warp starts with several of these, and all its lanes get the same.
    access.read(locator.find(base[0] + load.number, 0), 0, payload);
    for (std::size_t i = 0; i < load.elements; ++i)
      warp.result_row(load.results[i]).fill(element(i));
    return;
  }
  for_each_lane(lanes, [&](unsigned lane) {
    access.read(locator.find(base[lane] + load.number, lane), lane, payload);
    for (std::size_t i = 0; i < load.elements; ++i)
      warp.result_row(load.results[i])[lane] = element(i);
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
    if (store.op == Op::atomic) return access.update(target, lane);
    for (std::size_t i = 0; i < store.elements; ++i) {
      put_word(payload, i * store.width, warp.row(store.sources[1 + i])[lane]);
    }
    access.write(target, lane, payload);
  });
}

void finish_copy(Warp& warp, const PendingCopy& copy) {
  const std::size_t bytes = warp.instruction_at(copy.pc).bytes();
  WarpAccess access(warp, copy.pc);
  Payload payload{};
  if (copy.bytes_read == bytes) {
    access.read(Locator(warp, copy.pc, Space::global, bytes, "reads").find(copy.from, copy.lane),
                copy.lane, payload);
  } else {
    peek(warp, copy.lane, copy.pc, copy.from, std::span(payload).first(copy.bytes_read));
  }
  access.write(Locator(warp, copy.pc, Space::shared, bytes, "writes").find(copy.to, copy.lane),
               copy.lane, payload);
}

}  // namespace

void access_memory(Warp& warp, std::uint32_t pc, Lanes lanes) {
  if (warp.instruction_at(pc).op == Op::load) return load_lanes(warp, pc, lanes);
  store_lanes(warp, pc, lanes);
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

void handle_async_copy(Warp& warp, std::uint32_t pc, Lanes lanes) {
  const Instruction& instruction = warp.instruction_at(pc);
  if (instruction.op == Op::await_copies) {
    std::erase_if(warp.pending_copies, [&](const PendingCopy& copy) {
      const bool is_due = (lanes >> copy.lane & 1) != 0 &&
                          warp.commits[copy.lane] - copy.commits_before > instruction.number;
      if (is_due) finish_copy(warp, copy);
      return is_due;
    });
    return;
  }
  for_each_lane(lanes, [&](unsigned lane) {
    if (instruction.op == Op::commit_copies) return void(++warp.commits[lane]);
    const auto source = [&](std::size_t index) {
      return warp.row(instruction.sources[index])[lane];
    };
    const auto bytes_read = static_cast<std::uint32_t>(source(2));
    if (bytes_read > instruction.bytes()) {
      warp.fail(Incident::Kind::trap, lane, pc, "asks cp.async to read more bytes than it copies");
    }
    warp.pending_copies.push_back({lane, pc, warp.commits[lane],
                                   static_cast<std::uint32_t>(source(0)), source(1), bytes_read});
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
