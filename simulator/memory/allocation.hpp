#pragma once

#include <optional>
#include <span>

#include "simulator/memory/agent.hpp"
#include "simulator/memory/footprint.hpp"

namespace lockstep::sim {

/// Histories are kept for aligned cells of this size, which is also the most that does not tear.
constexpr std::size_t cell_bytes = 8;
constexpr std::size_t page_bytes = 4096;
constexpr std::size_t cells_in_a_page = page_bytes / cell_bytes;

/// A write that someone may not have seen yet, or that still has something to tell its readers.
struct Write : Access {
  std::uint64_t before = 0;  ///< What it covers up, in the bytes that it wrote.
  MessagePointer message{};
  Stamp first_seen{};      ///< The first load that saw it although it did not have to.
  bool is_public = false;  ///< A second agent has seen it, and from then on all do.
  bool is_atomic = false;
  bool is_silent = false;     ///< It wrote what was there already.
  bool landed_early = false;  ///< It went beneath a write that was made before it.
};

/// Most cells have one write, and following a pointer to it would cost a cache miss.
using Writes = boost::container::small_vector<Write, 1>;

struct Cell {
  Writes writes;                ///< In the order in which they land. The page holds the result.
  std::array<Access, 2> reads;  ///< A sample: the latest from near by, and the latest from afar.
};

/// Something that waits for memory to change.
class Sleeper {
 public:
  virtual ~Sleeper() = default;
  virtual void wake() = 0;
};

/// Holds a sleeper until it wakes for any reason, and null from then on.
using Alarm = std::shared_ptr<Sleeper*>;

class Allocation;

struct Page {
  struct Watch {
    Alarm alarm;
    std::uint32_t from;
    std::uint32_t to;
  };

  Allocation* allocation = nullptr;
  std::size_t start = 0;
  std::byte* data = nullptr;  ///< Null until the page is needed.
  std::unique_ptr<std::byte[]> storage{};
  std::optional<std::byte> filled_with{};  ///< What a page without data holds, if not rubbish.
  /// For each cell, a bit for each byte that was never written. Null if there are none.
  std::unique_ptr<std::array<std::uint8_t, cells_in_a_page>> unwritten{};

  std::unique_ptr<std::array<Cell, cells_in_a_page>> cells{};
  Write whole_write{};  ///< The last copy or fill of the whole page. It lies beneath all cells'
                        ///< writes.
  Access range_read{};  ///< The last copy from the page, which read the bytes between these two.
  std::uint32_t range_read_from = 0;
  std::uint32_t range_read_to = 0;
  std::vector<Watch> watches{};

  void watch(const Alarm& alarm, std::uint32_t from, std::uint32_t to);
  /// Wakes those who watch these bytes, and returns whether there were any.
  bool wake_watchers(std::size_t from, std::size_t to);
  void mark_written(std::size_t from, std::size_t to);
};

/// A buffer on a GPU, a block's shared memory, or a host's pinned memory. Pages cost nothing until
/// they are touched.
class Allocation {
 public:
  using Regions = std::shared_ptr<const std::vector<Region>>;

  /// Its offsets run from 0 to the end of the last region.
  Allocation(int owner, Regions regions, std::uint64_t rubbish_seed, const Footprint& machine);
  /// Stands for a host's memory, in which the only region starts at `data`.
  Allocation(Regions regions, std::byte* data, const Footprint& machine);

  /// Returns the page that holds this offset, with its data.
  [[gnu::always_inline]] Page& page_at(std::size_t offset) {
    Page* const page = pages_[offset / page_bytes].get();
    return page && page->data ? *page : prepare(offset);
  }
  /// The same, but it may have no data.
  Page& bare_page_at(std::size_t offset);
  Cell& cell_at(Page& page, std::size_t offset_in_page) {
    if (!page.cells) add_cells(page);
    return (*page.cells)[offset_in_page / cell_bytes];
  }
  void forget_histories();
  /// Gives back its memory. No page may be in use.
  void discard();

  /// Reads and writes outside the memory model.
  void peek(std::size_t offset, std::span<std::byte> to);
  void poke(std::size_t offset, std::span<const std::byte> from);

  /// The whole of it, as it was allocated.
  const Region& extent() const { return whole_->back(); }
  /// Returns the region that holds the offset, or else the nearest.
  const Region& region_near(std::size_t offset) const;
  /// Narrows what may be touched. A region without a name widens it again.
  void confine(const Region& region);
  /// Such as "byte 12 of the input of rank 1".
  std::string describe(std::size_t offset) const;

  const int gpu;  ///< It is -1 for a host's memory.
  bool is_shared_memory = false;
  bool is_freed = false;

 private:
  Page& prepare(std::size_t offset);
  void add_cells(Page& page);

  Regions whole_;
  Regions regions_;
  std::uint64_t rubbish_seed_ = 0;
  std::byte* host_data_ = nullptr;
  Footprint data_footprint_;
  Footprint history_footprint_;
  std::vector<std::unique_ptr<Page>> pages_;
  std::vector<Page*> pages_with_cells_;
};

/// Calls `visit(offset, bytes)` for each part of a range that lies within one aligned unit.
template <class Visit>
void for_each_part(std::size_t offset, std::size_t bytes, std::size_t unit, Visit visit) {
  for (const std::size_t end = offset + bytes; offset < end;) {
    const std::size_t part = std::min(end - offset, unit - offset % unit);
    visit(offset, part);
    offset += part;
  }
}

/// Returns a bit for each byte of a range that lies within one cell.
inline std::uint8_t byte_mask(std::size_t offset, std::size_t bytes) {
  return static_cast<std::uint8_t>(((1U << bytes) - 1) << offset % cell_bytes);
}

}  // namespace lockstep::sim
