#pragma once

#include <cstring>

#include "simulator/memory/model.hpp"

namespace lockstep::sim {

/// Some bytes within one cell, and the thread that touches the first of them. Any further ones are
/// its own, or those of the lanes after it.
struct Piece {
  Page& page;
  std::size_t offset;  ///< Within the page.
  std::size_t bytes;
  std::uint32_t thread;
};

/// A write that a load has met, and whether the load missed it.
struct Sighting {
  Access write;
  std::size_t offset;  ///< Within the page.
  bool missed;
};

/// Carries out one instruction's accesses for one agent, under PTX's memory model.
///
/// A page always holds the latest values, and each cell keeps its recent writes with what they
/// covered up. A load is made stale by undoing writes that it need not see. A store is made to lag
/// afterwards: a later store that need not follow it is put beneath it.
class Accessor {
 public:
  /// What the agent is doing, as far as that limits how hostile memory may be.
  enum class Mode : std::uint8_t {
    ordinary,
    /// It spins on this place, so it must see the latest value in the end.
    waiting,
    /// It is a copy, which never lags, and passes on bytes that were never written.
    copying
  };

  /// `access` gives the time and the instruction.
  Accessor(MemoryModel& model, Agent& agent, Access access, const Ordering& ordering, Mode mode);

  [[gnu::always_inline]] std::uint64_t load(const Piece& piece) {
    if (piece.page.unwritten && unwritten_in(piece) != 0) report_unwritten(piece);
    std::uint64_t value = bytes_in(piece);
    if (!is_weak_) return value;
    Cell& cell = piece.page.allocation->cell_at(piece.page, piece.offset);
    if (!is_trusted(piece, cell)) value = load_weakly(piece, value);
    if (samples_reads_) sample_read(piece, cell);
    return value;
  }

  /// From now on, loads add to this list the recent writes that they meet.
  void record_sightings(std::vector<Sighting>& list) { sightings_ = &list; }

  void store(const Piece& piece, std::uint64_t value);

  /// Replaces the old value with `change(old)`, unless that gives nothing, and returns the old one.
  /// A reduction, whose thread never gets the old value, does not `learn` from the write before it.
  template <class Change>
  std::uint64_t update(const Piece& piece, bool learns, Change change) {
    const std::uint64_t old = begin_update(piece, learns);
    const std::optional<std::uint64_t> value = change(old);
    if (value && (*value != old || ordering_.releases)) finish_update(piece, *value);
    return old;
  }

  /// The entries of views that it has gone through. In a large grid they can be most of the work.
  std::size_t entries_joined() const { return entries_joined_; }

  // For copies.
  void read_range(Page& page, std::size_t from, std::span<std::byte> to);
  void note_whole_write(Page& page);

 private:
  /// How an earlier access stands to this one.
  struct Standing {
    bool is_ordered = false;  ///< PTX orders it before this one.
    bool is_chained = false;  ///< Some chain of flags leads from it to this one.
    bool is_settled = false;  ///< It has finished, and is taken to be visible here.
    bool is_awaited = false;  ///< It is settled, and a chain of flags leads on from its end.

    bool is_visible() const { return is_ordered || is_settled; }
    /// Whether a write with this standing is safely before this access.
    bool follows_write() const { return is_ordered || is_awaited; }
  };

  struct Remembered {
    Stamp stamp;
    Standing standing;
  };

  template <class Word>
  static Word word_from(const std::byte* from) {
    Word word = 0;
    std::memcpy(&word, from, sizeof word);
    return word;
  }

  static std::uint64_t bytes_in(const Piece& piece) {
    const std::byte* const from = piece.page.data + piece.offset;
    if (piece.bytes == 8) return word_from<std::uint64_t>(from);
    if (piece.bytes == 4) return word_from<std::uint32_t>(from);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < piece.bytes; ++i)
      value |= std::to_integer<std::uint64_t>(from[i]) << 8 * i;
    return value;
  }

  static unsigned unwritten_in(const Piece& piece) {
    return (*piece.page.unwritten)[piece.offset / cell_bytes] &
           byte_mask(piece.offset, piece.bytes);
  }

  Stamp agent_of(const Stamp& stamp) const {
    return {stamp.operation, stamp.thread & agent_mask_, stamp.time};
  }

  bool is_mine(const Stamp& stamp) const {
    return stamp.operation == access_.operation &&
           (stamp.thread & agent_mask_) == agent_.first_thread;
  }

  /// Whether the piece comes from the same visible write as the last, so that there is nothing more
  /// to check or to learn.
  bool is_trusted(const Piece& piece, const Cell& cell) const {
    const Write& top = cell.writes.empty() ? piece.page.whole_write : cell.writes.back();
    if (operations_.is_forgotten(top.operation)) return true;
    return top.message.get() == trusted_.second && agent_of(top) == trusted_.first &&
           (byte_mask(piece.offset, piece.bytes) & ~top.bytes) == 0;
  }

  void sample_read(const Piece& piece, Cell& cell) {
    const Allocation& allocation = *piece.page.allocation;
    Access& sample = cell.reads[allocation.is_shared_memory ? piece.thread / warp_size % 2 == 1
                                                            : allocation.gpu != gpu_];
    const std::uint8_t bytes = byte_mask(piece.offset, piece.bytes);
    if (extends(sample, piece)) {
      sample.bytes |= bytes;
    } else {
      sample = blank_;
      sample.thread = piece.thread;
      sample.bytes |= bytes;
    }
  }

  /// Whether the piece is the next lane's part of the same instruction, just above `neighbour`.
  bool extends(const Access& neighbour, const Piece& piece) const {
    const std::size_t first = piece.offset % cell_bytes;
    if (first == 0 || neighbour.time != blank_.time || !is_mine(neighbour)) return false;
    const std::size_t below = (piece.thread - neighbour.thread) * piece.bytes;
    return below > 0 && below <= first && neighbour.bytes == byte_mask(first - below, below) &&
           !model_.drops(Assumption::eight_bytes_do_not_tear);
  }

  // In accessor.cpp: which write a load sees, and where a store lands.
  Cell& aim_at(const Piece& piece);
  std::uint64_t load_weakly(const Piece& piece, std::uint64_t latest);
  std::uint64_t read(const Piece& piece, Cell& cell, std::size_t height, std::uint64_t word);
  bool misses(const Write& write);
  std::size_t landing_height(const Cell& cell);
  std::uint64_t begin_update(const Piece& piece, bool learns);
  void finish_update(const Piece& piece, std::uint64_t value);
  void land(const Piece& piece, Cell& cell, std::size_t height, std::uint64_t value);
  void put_bytes(const Piece& piece, std::uint64_t value);
  void prune(Cell& cell) const;

  // In synchronisation.cpp: what the agent knows, learns and passes on.
  Cover cover_of(const Stamp& stamp) const;
  Standing standing_of(const Stamp& stamp);
  Standing standing_of_write(const Write& write);
  bool was_offered(const Stamp& stamp) const;
  void learn_from(const Write& write);
  MessagePointer message_after(const Write* previous);

  // In race_checks.cpp.
  void report_unwritten(const Piece& piece);
  void check_read_of(const Write& write, const Piece& piece, bool missed);
  void check_write(const Piece& piece, const Cell& cell, std::size_t height);
  void check_write_after_read(const Access& read, const Piece& piece);
  void report(const Race& race, const Piece& piece);

  MemoryModel& model_;
  const Operations& operations_;
  Agent& agent_;
  Access blank_;   ///< What all pieces have in common.
  Access access_;  ///< The same, with the thread and the bytes of the piece in hand.
  const Ordering ordering_;
  const Mode mode_;
  const int gpu_;
  const bool is_weak_;
  const std::uint32_t agent_mask_;
  bool samples_reads_;
  bool is_update_ = false;
  bool learns_ = true;
  std::size_t update_height_ = 0;
  std::size_t entries_joined_ = 0;
  std::vector<Sighting>* sightings_ = nullptr;

  // Neighbouring lanes nearly always meet the same few writes, so the answers are kept.
  std::array<Remembered, 4> standings_{};
  std::size_t standings_made_ = 0;
  std::pair<Stamp, const Message*> learnt_{};
  std::pair<Stamp, const Message*> trusted_{};
  MessagePointer message_;
  MessagePointer continued_message_;
  std::pair<Stamp, MessagePointer> continued_from_{};
};

}  // namespace lockstep::sim
