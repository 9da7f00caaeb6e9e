#pragma once

#include <algorithm>

#include "simulator/memory/accessor.hpp"
#include "simulator/warps/atomics.hpp"
#include "simulator/warps/locator.hpp"

namespace lockstep::sim {

/// The bytes of one lane's access.
using Payload = std::array<std::uint64_t, 4>;

/// Returns the value that starts at a byte, with the rest of its word above it.
inline std::uint64_t value_at(const Payload& payload, std::size_t at) {
  return payload[at / 8] >> at % 8 * 8;
}

/// Keeps only the bytes of the same word that are below it, so a payload is filled from its start.
inline void put_value(Payload& payload, std::size_t at, std::uint64_t value) {
  const std::size_t shift = at % 8 * 8;
  payload[at / 8] = (payload[at / 8] & ((std::uint64_t{1} << shift) - 1)) | value << shift;
}

/// Neighbouring lanes that touch adjacent bytes of one page, as most lanes of most accesses do.
struct Stretch {
  const Target& target;  ///< The first lane's.
  unsigned lane;
  unsigned lanes;
};

/// Splits one instruction's accesses into pieces for the memory model, and shows them to the warp's
/// spin detector.
class WarpAccess {
 public:
  WarpAccess(Warp& warp, std::uint32_t pc) : WarpAccess(warp, pc, warp.instruction_at(pc)) {}
  /// For an instruction that makes several kinds of access, `instruction` describes one kind.
  WarpAccess(Warp& warp, std::uint32_t pc, const Instruction& instruction)
      : warp_(warp),
        model_(warp.hardware.memory),
        instruction_(instruction),
        pc_(pc),
        piece_bytes_(model_.drops(Assumption::eight_bytes_do_not_tear)
                         ? instruction_.width
                         : std::min(instruction_.bytes(), cell_bytes)),
        is_traced_(instruction_.in_loop && warp.program.polling_loops > 0),
        may_tear_(instruction_.op == Op::load && instruction_.polls &&
                  instruction_.ordering.strong && instruction_.bytes() > piece_bytes_) {}
  WarpAccess(const WarpAccess&) = delete;
  WarpAccess& operator=(const WarpAccess&) = delete;
  ~WarpAccess() {
    if (accessor_) pieces_ += accessor_->entries_joined() / 2;
    warp_.hardware.work += model_.conditions.weak_memory ? pieces_ : pieces_ / 4;
  }

  [[gnu::always_inline]] void read(const Target& target, unsigned lane, Payload& payload) {
    const std::size_t bytes = instruction_.bytes();
    if (target.own) {
      std::memcpy(payload.data(), target.own, bytes);
      return;
    }
    Page& page = begin(target, lane);
    for (std::size_t at = 0; at < bytes; at += piece_bytes_) {
      const std::uint64_t value =
          accessor_->load(piece(page, target.offset + at, piece_bytes_, lane));
      put_value(payload, at, value);
      trace_poll(lane, value + (target.address + at) * 0x9e3779b97f4a7c15);
    }
    if (may_tear_) note_tear(page, target, lane);
  }

  void write(const Target& target, unsigned lane, const Payload& payload) {
    const std::size_t bytes = instruction_.bytes();
    if (target.own) {
      std::memcpy(target.own, payload.data(), bytes);
      return;
    }
    Page& page = begin(target, lane);
    for (std::size_t at = 0; at < bytes; at += piece_bytes_) {
      accessor_->store(piece(page, target.offset + at, piece_bytes_, lane), value_at(payload, at));
    }
  }

  /// Whether a stretch can be handled cell by cell, with no look at its single lanes.
  bool takes_stretches() const {
    return !instruction_.polls && warp_.agents.size() == 1 &&
           !model_.drops(Assumption::eight_bytes_do_not_tear);
  }

  /// `to` and `from` need a word of room after the stretch's bytes.
  void read(const Stretch& stretch, std::byte* to) {
    for_each_cell(stretch, [&](const Piece& piece, std::size_t at) {
      const std::uint64_t value = accessor_->load(piece);
      std::memcpy(to + at, &value, sizeof value);
    });
  }

  void write(const Stretch& stretch, const std::byte* from) {
    for_each_cell(stretch, [&](const Piece& piece, std::size_t at) {
      std::uint64_t value = 0;
      std::memcpy(&value, from + at, sizeof value);
      accessor_->store(piece, value);
    });
  }

  /// Applies the atomic to one element, and returns what the thread gets.
  std::uint64_t update(const Target& target, unsigned lane, std::size_t element,
                       std::uint64_t first, std::uint64_t second = 0) {
    const std::size_t width = instruction_.width;
    const Piece place = piece(begin(target, lane), target.offset + element * width, width, lane);
    const AtomicOperands operands{first, second, target.allocation->is_shared_memory};
    if (instruction_.variant == Variant::barrier_init) {
      accessor_->store(place, atomic_write(instruction_, 0, operands).value());
      return 0;
    }
    bool changed = false;
    const std::uint64_t old =
        accessor_->update(place, !instruction_.results.empty(), [&](std::uint64_t value) {
          const std::optional<std::uint64_t> written = atomic_write(instruction_, value, operands);
          changed = written && *written != value;
          return written;
        });
    const std::uint64_t result = atomic_result(instruction_, old, operands);
    // A swap that succeeds has got somewhere, even if it saw the same value last time.
    trace_poll(lane, changed ? ~std::uint64_t{warp_.block.clock} : result);
    pieces_ += 4;
    return result;
  }

 private:
  template <class Visit>
  void for_each_cell(const Stretch& stretch, Visit visit) {
    const auto& [target, lane, lanes] = stretch;
    Page& page = begin(target, lane);
    const int lane_shift = std::countr_zero(instruction_.bytes());
    for_each_part(
        target.offset, std::size_t{lanes} << lane_shift, cell_bytes,
        [&](std::size_t offset, std::size_t bytes) {
          const std::size_t at = offset - target.offset;
          visit(piece(page, offset, bytes, lane + static_cast<unsigned>(at >> lane_shift)), at);
        });
    for (unsigned i = 1; is_traced_ && i < lanes; ++i)
      trace_address(lane + i, target.address + (i << lane_shift));
  }

  void trace_address(unsigned lane, Address address) {
    warp_.spin->trace(lane, address + (std::uint64_t{pc_} << 48));
  }

  void trace_poll(unsigned lane, std::uint64_t value) {
    if (is_traced_ && instruction_.polls) warp_.spin->trace(lane, value);
  }

  void note_tear(const Page& page, const Target& target, unsigned lane) {
    // Another block's shared memory may be gone by the time the tear is reported.
    if (target.allocation->is_shared_memory) warp_.tears.sightings.clear();
    Access load{{warp_.agent_of(lane).operation, warp_.thread_of(lane)}};
    load.pc = pc_ & 0xfffffU;
    warp_.tears.note_load(load, page, target.offset % page_bytes);
  }

  Piece piece(Page& page, std::size_t offset, std::size_t bytes, unsigned lane) {
    ++pieces_;
    return {page, offset % page_bytes, bytes, warp_.thread_of(lane)};
  }

  /// Gets ready for one lane's access, and returns the page that holds all of it.
  [[gnu::always_inline]] Page& begin(const Target& target, unsigned lane) {
    if (!accessor_ || warp_.agents.size() > 1) make_accessor(lane);
    Page& page = target.allocation->page_at(target.offset);
    if (is_traced_) trace_address(lane, target.address);
    if (instruction_.polls && instruction_.in_loop) {
      const auto from = static_cast<std::uint32_t>(target.offset % page_bytes);
      warp_.spin->note_poll({&page, from, from + static_cast<std::uint32_t>(instruction_.bytes()),
                             pc_, Lanes{1} << lane, 0, instruction_.ordering.strong});
    }
    return page;
  }

  [[gnu::noinline]] void make_accessor(unsigned lane) {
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
    if (may_tear_) accessor_->record_sightings(warp_.tears.sightings);
    pieces_ += 4;
  }

  Warp& warp_;
  MemoryModel& model_;
  const Instruction& instruction_;
  const std::uint32_t pc_;
  const std::size_t piece_bytes_;
  const bool is_traced_;
  const bool may_tear_;
  std::optional<Accessor> accessor_;
  std::uint64_t pieces_ = 0;
};

}  // namespace lockstep::sim
