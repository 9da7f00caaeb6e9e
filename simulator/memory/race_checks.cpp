// Decides which pairs of unordered accesses are races.

#include <bit>

#include "simulator/memory/accessor.hpp"

namespace lockstep::sim {

void Accessor::report_unwritten(const Piece& piece) {
  const unsigned unwritten = unwritten_in(piece);
  access_.thread = piece.thread;
  access_.bytes = byte_mask(piece.offset, piece.bytes);
  const std::size_t cell_offset = piece.offset - piece.offset % cell_bytes;
  model_.races.add_uninitialised_read(
      access_, piece.page, cell_offset + static_cast<std::size_t>(std::countr_zero(unwritten)));
}

/// Is called for a write that this load does not safely follow.
void Accessor::check_read_of(const Write& write, const Piece& piece, bool missed) {
  if (write.is_silent) return;
  if (operations_.are_mutually_strong(write, access_)) {
    // PTX does not call this a race. But volatile data that is missed although its flag was seen
    // lacks the same fences, and nothing else would explain the wrong value.
    if (!missed || access_.polls || !standing_of(write).is_chained) return;
  } else if (!write.is_strong && ordering_.strong && access_.polls &&
             !model_.drops(Assumption::plain_stores_arrive)) {
    return;
  }
  report({.first = write, .second = access_, .second_writes = is_update_, .took_effect = missed},
         piece);
}

/// Is called for a store that changes the cell, and that will land at `height`.
void Accessor::check_write(const Piece& piece, const Cell& cell, std::size_t height) {
  unsigned open = access_.bytes;
  for (std::size_t below = cell.writes.size(); below-- > 0 && open != 0;) {
    const Write& write = cell.writes[below];
    if ((write.bytes & open) == 0) continue;
    if (standing_of_write(write).follows_write()) {
      open &= ~static_cast<unsigned>(write.bytes);
    } else if (!operations_.are_mutually_strong(write, access_)) {
      report({write, access_, true, true, below >= height}, piece);
    }
  }
  const Page& page = piece.page;
  if (open != 0 && !standing_of(page.whole_write).follows_write()) {
    report({page.whole_write, access_, true, true}, piece);
  }
  for (const Access& read : cell.reads) {
    if (read.bytes & access_.bytes) check_write_after_read(read, piece);
  }
  if (piece.offset < page.range_read_to && piece.offset + piece.bytes > page.range_read_from) {
    check_write_after_read(page.range_read, piece);
  }
}

void Accessor::check_write_after_read(const Access& read, const Piece& piece) {
  const Standing standing = standing_of(read);
  if (standing.is_ordered) return;
  if (standing.is_chained && !model_.drops(Assumption::loads_precede_flags)) return;
  if (operations_.are_mutually_strong(read, access_)) return;
  if (read.is_strong && read.polls && !ordering_.strong &&
      !model_.drops(Assumption::plain_stores_arrive)) {
    return;
  }
  report({.first = read, .second = access_, .first_writes = false, .second_writes = true}, piece);
}

void Accessor::report(const Race& race, const Piece& piece) {
  if (!model_.races.is_new(race)) return;
  Race::Gap gap = Race::Gap::everything;
  if (race.first.is_strong && ordering_.strong &&
      !operations_.are_mutually_strong(race.first, access_)) {
    gap = Race::Gap::narrow_scope;
  } else if (ordering_.non_coherent && agent_.ordered.covers(cover_of(race.first))) {
    gap = Race::Gap::non_coherent;
  } else if (was_offered(race.first)) {
    gap = Race::Gap::acquire;
  } else if (agent_.out_of_scope.covers(cover_of(race.first))) {
    gap = Race::Gap::narrow_load;
  } else if (standing_of(race.first).is_chained) {
    gap = Race::Gap::fences;
  }
  model_.races.add(race, gap, piece.page, piece.offset - piece.offset % cell_bytes);
}

}  // namespace lockstep::sim
