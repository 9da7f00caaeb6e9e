#pragma once

#include <cstring>

#include "simulator/memory/model.hpp"

namespace lockstep::sim {

/// Some bytes within one cell, and the thread that touches them.
struct Piece {
  Page& page;
  std::size_t offset;  ///< Within the page.
  std::size_t bytes;
  std::uint32_t thread;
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
    /// It is a copy, which sees the latest values and passes on bytes that were never written.
    copying
  };

  /// `access` gives the time and the instruction.
  Accessor(MemoryModel& model, Agent& agent, Access access, const Ordering& ordering, Mode mode);

  std::uint64_t load(const Piece& piece) {
    if (piece.page.unwritten) check_written(piece);
    const std::uint64_t value = bytes_in(piece);
    return is_weak_ ? load_weakly(piece, value) : value;
  }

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

  // For copies, which move the data themselves.
  void note_range_read(Page& page, std::size_t from, std::size_t to);
  void note_whole_write(Page& page);

 private:
  /// How an earlier access stands to this one.
  struct Standing {
    bool is_ordered = false;  ///< PTX orders it before this one.
    bool is_chained = false;  ///< Some chain of flags leads from it to this one.
    bool is_settled = false;  ///< It has finished, and is taken to be visible here.

    bool is_visible() const { return is_ordered || is_settled; }
    /// Whether a write with this standing is safely before this access.
    bool follows_write() const { return is_ordered || (is_settled && is_chained); }
  };

  struct Remembered {
    Stamp stamp;
    Standing standing;
  };

  static std::uint64_t bytes_in(const Piece& piece) {
    std::uint64_t value = 0;
    const std::byte* const from = piece.page.data + piece.offset;
    // A size that the compiler knows makes this one instruction.
    switch (piece.bytes) {
      case 8: std::memcpy(&value, from, 8); break;
      case 4: std::memcpy(&value, from, 4); break;
      default: std::memcpy(&value, from, piece.bytes);
    }
    return value;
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
  bool extends(const Access& neighbour) const;

  // In synchronisation.cpp: what the agent knows, learns and passes on.
  Stamp agent_of(Stamp stamp) const;
  bool is_mine(const Stamp& stamp) const;
  Cover cover_of(const Stamp& stamp) const;
  Standing standing_of(const Stamp& stamp);
  Standing standing_of_write(const Write& write);
  bool was_offered(const Stamp& stamp) const;
  void learn_from(const Write& write);
  MessagePointer message_after(const Write* previous);

  // In race_checks.cpp.
  void check_written(const Piece& piece);
  void check_read_of(const Write& write, const Piece& piece, bool missed);
  void check_write(const Piece& piece, const Cell& cell, std::size_t height);
  void check_write_after_read(const Access& read, const Piece& piece);
  void report(const Race& race, const Piece& piece);

  MemoryModel& model_;
  const Operations& operations_;
  Agent& agent_;
  Access access_;
  const Ordering ordering_;
  const Mode mode_;
  const int gpu_;
  const bool is_weak_;
  const std::uint32_t agent_mask_;
  bool is_update_ = false;
  bool learns_ = true;
  std::size_t update_height_ = 0;

  // Neighbouring lanes nearly always meet the same few writes, so the answers are kept.
  std::array<Remembered, 4> standings_{};
  std::size_t standings_made_ = 0;
  std::pair<Stamp, const Message*> learnt_{};
  MessagePointer message_;
  MessagePointer continued_message_;
  std::pair<Stamp, MessagePointer> continued_from_{};
};

}  // namespace lockstep::sim
