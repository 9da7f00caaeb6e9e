#include "simulator/memory/accessor.hpp"

#include <bit>

namespace lockstep::sim {
namespace {

constexpr auto bits_of_bytes = [] {
  std::array<std::uint64_t, 256> bits{};
  for (unsigned mask = 0; mask < bits.size(); ++mask) {
    for (unsigned byte = 0; byte < cell_bytes; ++byte) {
      if (mask >> byte & 1) bits[mask] |= std::uint64_t{0xff} << 8 * byte;
    }
  }
  return bits;
}();

/// Returns `word` with the bytes that `mask` names taken from `other`.
std::uint64_t blend(std::uint64_t word, std::uint64_t other, unsigned mask) {
  return word ^ ((word ^ other) & bits_of_bytes[mask]);
}

std::size_t shift_of(const Piece& piece) { return piece.offset % cell_bytes * 8; }

}  // namespace

Accessor::Accessor(MemoryModel& model, Agent& agent, Access access, const Ordering& ordering,
                   Mode mode)
    : model_(model),
      operations_(model.operations),
      agent_(agent),
      access_(access),
      ordering_(ordering),
      mode_(mode),
      gpu_(model.operations[agent.operation].gpu),
      is_weak_(model.conditions.weak_memory),
      agent_mask_(~(model.agent_threads() - 1)) {
  access_.operation = agent.operation;
  access_.is_strong = ordering.strong;
  access_.scope = static_cast<unsigned>(ordering.scope) & 3U;
  blank_ = access_;
  // A poll that reaches everyone races with nothing, and should not push out a read that might.
  samples_reads_ = !access.polls || !ordering.strong || ordering.scope != Scope::system ||
                   model.drops(Assumption::plain_stores_arrive);
}

Cell& Accessor::aim_at(const Piece& piece) {
  access_.thread = piece.thread;
  access_.bytes = byte_mask(piece.offset, piece.bytes);
  return piece.page.allocation->cell_at(piece.page, piece.offset);
}

std::uint64_t Accessor::load_weakly(const Piece& piece, std::uint64_t latest) {
  Cell& cell = aim_at(piece);
  return read(piece, cell, cell.writes.size(), latest << shift_of(piece)) >> shift_of(piece);
}

/// Reads the writes below `height`, from the latest down. `word` is what they left in the cell.
std::uint64_t Accessor::read(const Piece& piece, Cell& cell, std::size_t height,
                             std::uint64_t word) {
  unsigned wanted = access_.bytes;
  while (height > 0 && wanted != 0) {
    Write& write = cell.writes[--height];
    const unsigned overlap = write.bytes & wanted;
    if (overlap == 0) continue;
    const Standing standing = standing_of_write(write);
    const bool missed = !standing.is_visible() && misses(write);
    if (!standing.follows_write()) check_read_of(write, piece, missed);
    if (sightings_) sightings_->push_back({write, piece.offset, missed});
    if (missed) {
      word = blend(word, write.before, overlap);
      continue;
    }
    if (!standing.follows_write()) {
      write.is_public = write.first_seen.operation != 0;
      if (!write.is_public) write.first_seen = access_;
    } else if (standing_of(write).follows_write()) {
      trusted_ = {agent_of(write), write.message.get()};
    }
    if (ordering_.strong) learn_from(write);
    wanted &= ~overlap;
  }
  const Write& beneath = piece.page.whole_write;
  if (wanted != 0 && !operations_.is_forgotten(beneath.operation)) {
    if (!standing_of(beneath).follows_write()) check_read_of(beneath, piece, false);
    if (ordering_.strong) learn_from(beneath);
    trusted_ = {agent_of(beneath), beneath.message.get()};
  }
  return word;
}

/// Decides whether this load misses a write that it need not see.
bool Accessor::misses(const Write& write) {
  if (ordering_.indivisible) return false;
  // A host may poll with copies, so a copy misses only what a flag has announced too early.
  if (mode_ == Mode::copying)
    return standing_of(write).is_chained && model_.random.chance(model_.stale_chance);
  const Operation& writer = operations_[write.operation];
  if (model_.drops(Assumption::plain_stores_arrive) && !write.is_strong && writer.program &&
      !writer.has_finished && writer.gpu != gpu_) {
    return true;
  }
  if (mode_ == Mode::waiting) return false;
  // An atomic is one only among those that its scope holds.
  if (is_update_ && (!write.is_strong || operations_.are_mutually_strong(write, access_)))
    return false;
  return model_.random.chance(model_.stale_chance);
}

/// Returns how many of the cell's writes land before this one.
std::size_t Accessor::landing_height(const Cell& cell) {
  std::size_t height = cell.writes.size();
  if (mode_ != Mode::ordinary || ordering_.indivisible || model_.lag_chance == 0) return height;
  for (std::size_t below = height; below-- > 0;) {
    const Write& write = cell.writes[below];
    if ((write.bytes & access_.bytes) == 0) continue;
    // A write that was fenced before a flag that this agent has seen has landed for good.
    if (write.is_atomic || write.first_seen.operation != 0 ||
        standing_of_write(write).is_visible() || !model_.random.chance(model_.lag_chance) ||
        was_offered(write)) {
      break;
    }
    height = below;
  }
  return height;
}

void Accessor::store(const Piece& piece, std::uint64_t value) {
  if (!is_weak_) return put_bytes(piece, value);
  Cell& cell = aim_at(piece);
  land(piece, cell, landing_height(cell), value);
}

std::uint64_t Accessor::begin_update(const Piece& piece, bool learns) {
  is_update_ = true;
  learns_ = learns;
  if (piece.page.unwritten && unwritten_in(piece) != 0) report_unwritten(piece);
  if (!is_weak_) return bytes_in(piece);
  Cell& cell = aim_at(piece);
  update_height_ = landing_height(cell);
  std::uint64_t word = bytes_in(piece) << shift_of(piece);
  for (std::size_t above = cell.writes.size(); above-- > update_height_;) {
    word = blend(word, cell.writes[above].before, cell.writes[above].bytes & access_.bytes);
  }
  return read(piece, cell, update_height_, word) >> shift_of(piece);
}

void Accessor::finish_update(const Piece& piece, std::uint64_t value) {
  if (!is_weak_) return put_bytes(piece, value);
  land(piece, aim_at(piece), update_height_, value);
}

/// Puts a write at `height` among the cell's writes, beneath any that are above that.
void Accessor::land(const Piece& piece, Cell& cell, std::size_t height, std::uint64_t value) {
  const std::size_t shift = shift_of(piece);
  const std::uint64_t latest = bytes_in(piece) << shift;
  const std::uint64_t word = (value << shift) & bits_of_bytes[access_.bytes];
  // A store of what is there already races with nothing, unless it was there only by chance.
  const bool is_first = piece.page.unwritten && unwritten_in(piece) != 0;
  if (word != latest || is_first) check_write(piece, cell, height);

  std::uint64_t before = latest;
  unsigned on_top = access_.bytes;
  for (std::size_t above = height; above < cell.writes.size(); ++above) {
    Write& later = cell.writes[above];
    const unsigned covered = later.bytes & on_top;
    before = blend(before, later.before, covered);
    later.before = blend(later.before, word, covered);
    if (covered != 0) later.is_silent = false;
    on_top &= ~covered;
  }
  put_bytes(piece, blend(latest, word, on_top) >> shift);

  const bool is_on_top = height == cell.writes.size();
  if (is_on_top && height > 0 && !is_update_ && extends(cell.writes.back(), piece)) {
    Write& neighbour = cell.writes.back();
    neighbour.before = blend(neighbour.before, before, access_.bytes);
    neighbour.bytes |= access_.bytes;
    neighbour.is_silent &= word == before && !is_first;
    return prune(cell);
  }
  const Write* previous = nullptr;
  for (std::size_t below = height; ordering_.strong && !previous && below-- > 0;) {
    if (cell.writes[below].bytes & access_.bytes) previous = &cell.writes[below];
  }
  Write write{access_, before, message_after(previous)};
  write.is_public = ordering_.indivisible;
  write.is_atomic = is_update_;
  write.is_silent = word == before && !is_first;
  write.landed_early = !is_on_top;
  // A plain write that is over and done with has nothing more to say once it is covered.
  if (is_on_top && height > 0 && (cell.writes.back().bytes & ~access_.bytes) == 0 &&
      !cell.writes.back().is_strong && standing_of(cell.writes.back()).is_settled) {
    cell.writes.back() = std::move(write);
  } else {
    cell.writes.insert(cell.writes.begin() + static_cast<std::ptrdiff_t>(height), std::move(write));
  }
  prune(cell);
}

void Accessor::put_bytes(const Piece& piece, std::uint64_t value) {
  Page& page = piece.page;
  if (page.unwritten) {
    (*page.unwritten)[piece.offset / cell_bytes] &=
        static_cast<std::uint8_t>(~byte_mask(piece.offset, piece.bytes));
  }
  if (((bytes_in(piece) ^ value) & bits_of_bytes[byte_mask(0, piece.bytes)]) == 0) return;
  switch (piece.bytes) {
    case 8: std::memcpy(page.data + piece.offset, &value, 8); break;
    case 4: std::memcpy(page.data + piece.offset, &value, 4); break;
    default: std::memcpy(page.data + piece.offset, &value, piece.bytes);
  }
  ++model_.changes;
  const bool woke =
      !page.watches.empty() && page.wake_watchers(piece.offset, piece.offset + piece.bytes);
  // What a spinning thread writes, such as a count of its polls, is no sign of progress.
  if (woke || (ordering_.strong && mode_ != Mode::waiting)) ++model_.signals;
}

/// Drops the writes that nobody can read any more. In a long history, the older ones become public.
void Accessor::prune(Cell& cell) const {
  constexpr std::size_t longest = 12;
  constexpr std::size_t left_private = 4;
  Writes& writes = cell.writes;
  if (writes.size() < 2) return;
  const bool is_long = writes.size() > longest;
  const bool settles = !model_.drops(Assumption::finished_kernels_are_visible);
  unsigned hidden = 0;
  for (std::size_t height = writes.size(), depth = 0; height-- > 0; ++depth) {
    Write& write = writes[height];
    if ((write.bytes & ~hidden) == 0) {
      writes.erase(writes.begin() + static_cast<std::ptrdiff_t>(height));
      continue;
    }
    if (is_long && depth >= left_private) write.is_public = true;
    if (write.is_public || (settles && operations_[write.operation].has_finished)) {
      hidden |= write.bytes;
    }
  }
}

void Accessor::read_range(Page& page, std::size_t from, std::span<std::byte> to) {
  std::memcpy(to.data(), page.data + from, to.size());
  if (!is_weak_) return;
  if (page.cells) {
    for_each_part(from, to.size(), cell_bytes, [&](std::size_t at, std::size_t bytes) {
      const Piece piece{page, at, bytes, 0};
      const std::uint64_t value = load_weakly(piece, bytes_in(piece));
      std::memcpy(&to[at - from], &value, bytes);
    });
  } else {
    // Without cells, one byte has the same history as all the others.
    Cell no_writes;
    access_.bytes = byte_mask(from, 1);
    read({page, from, 1, 0}, no_writes, 0, 0);
  }
  const bool continues = page.range_read.operation == access_.operation;
  page.range_read = access_;
  page.range_read.bytes = 0xff;
  const auto low = static_cast<std::uint32_t>(from);
  const auto high = static_cast<std::uint32_t>(from + to.size());
  page.range_read_from = continues ? std::min(page.range_read_from, low) : low;
  page.range_read_to = continues ? std::max(page.range_read_to, high) : high;
}

void Accessor::note_whole_write(Page& page) {
  ++model_.changes;
  ++model_.signals;
  page.wake_watchers(0, page_bytes);
  if (!is_weak_) return;
  access_.bytes = 0xff;
  if (page.cells) {
    for (std::size_t at = 0; at < page_bytes; at += cell_bytes) {
      Cell& cell = (*page.cells)[at / cell_bytes];
      check_write({page, at, cell_bytes, 0}, cell, cell.writes.size());
      cell.writes.clear();
      cell.reads = {};
    }
  } else {
    check_write({page, page.range_read_from - page.range_read_from % cell_bytes, cell_bytes, 0}, {},
                0);
  }
  page.whole_write = {access_, 0, message_after(nullptr)};
  page.range_read = {};
}

}  // namespace lockstep::sim
