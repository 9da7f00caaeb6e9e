#include "simulator/memory/allocation.hpp"

#include <algorithm>
#include <cstring>

#include "simulator/scheduler/random.hpp"

namespace lockstep::sim {
namespace {

/// Random bits rarely look like a flag that is set or clear, so some buffers get values that do.
/// Zeros are also what a real GPU most often has.
void fill_with_rubbish(std::byte* data, std::uint64_t seed, std::size_t start) {
  const auto pattern =
      Random(seed).one_of<std::optional<std::uint64_t>>({{}, {}, 0, 0x100000001, UINT64_MAX});
  Random random(seed + start);
  for (std::size_t at = 0; at < page_bytes; at += cell_bytes) {
    const std::uint64_t word = pattern ? *pattern : random.bits();
    std::memcpy(data + at, &word, cell_bytes);
  }
}

}  // namespace

void Page::watch(const Alarm& alarm, std::uint32_t from, std::uint32_t to) {
  if (watches.size() == watches.capacity()) {
    std::erase_if(watches, [](const Watch& old) { return *old.alarm == nullptr; });
    watches.reserve(2 * watches.size());
  }
  watches.push_back({alarm, from, to});
}

bool Page::wake_watchers(std::size_t from, std::size_t to) {
  bool woke = false;
  std::erase_if(watches, [&](const Watch& watch) {
    if (watch.to <= from || to <= watch.from) return false;
    if (Sleeper* const sleeper = std::exchange(*watch.alarm, nullptr)) {
      sleeper->wake();
      woke = true;
    }
    return true;
  });
  return woke;
}

void Page::mark_written(std::size_t from, std::size_t to) {
  if (to - from == page_bytes) unwritten.reset();
  if (!unwritten) return;
  for_each_part(from, to - from, cell_bytes, [&](std::size_t offset, std::size_t bytes) {
    (*unwritten)[offset / cell_bytes] &= static_cast<std::uint8_t>(~byte_mask(offset, bytes));
  });
}

Allocation::Allocation(int owner, Regions regions, std::uint64_t rubbish_seed,
                       const Footprint& machine)
    : gpu(owner),
      whole_(regions),
      regions_(std::move(regions)),
      rubbish_seed_(rubbish_seed),
      data_footprint_(machine),
      history_footprint_(machine) {
  const std::size_t pages = (extent().start + extent().bytes) / page_bytes + 1;
  data_footprint_.add(pages * sizeof(void*));
  pages_.resize(pages);
}

Allocation::Allocation(Regions regions, std::byte* data, const Footprint& machine)
    : Allocation(-1, std::move(regions), 0, machine) {
  host_data_ = data;
}

Page& Allocation::bare_page_at(std::size_t offset) {
  std::unique_ptr<Page>& page = pages_[offset / page_bytes];
  if (!page) {
    data_footprint_.add(sizeof(Page));
    page = std::make_unique<Page>(Page{.allocation = this, .start = offset - offset % page_bytes});
  }
  return *page;
}

Page& Allocation::prepare(std::size_t offset) {
  Page& page = bare_page_at(offset);
  if (host_data_) {
    page.data = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(host_data_) +
                                             page.start - extent().start);
    return page;
  }
  data_footprint_.add(page_bytes + cells_in_a_page);
  page.storage = std::make_unique_for_overwrite<std::byte[]>(page_bytes);
  page.data = page.storage.get();
  if (page.filled_with) {
    std::fill_n(page.data, page_bytes, *page.filled_with);
  } else {
    fill_with_rubbish(page.data, rubbish_seed_, page.start);
    page.unwritten = std::make_unique<std::array<std::uint8_t, cells_in_a_page>>();
    page.unwritten->fill(0xff);
  }
  return page;
}

void Allocation::add_cells(Page& page) {
  // The writes are not counted one by one. Few cells have more than two.
  history_footprint_.add(cells_in_a_page * (sizeof(Cell) + sizeof(Write)));
  page.cells = std::make_unique<std::array<Cell, cells_in_a_page>>();
  pages_with_cells_.push_back(&page);
}

void Allocation::forget_histories() {
  for (Page* const page : std::exchange(pages_with_cells_, {})) {
    page->cells.reset();
    page->watches.clear();
  }
  history_footprint_.clear();
}

void Allocation::discard() {
  forget_histories();
  pages_ = std::vector<std::unique_ptr<Page>>();
  data_footprint_.clear();
}

void Allocation::peek(std::size_t offset, std::span<std::byte> to) {
  for_each_part(offset, to.size(), page_bytes, [&](std::size_t at, std::size_t bytes) {
    std::memcpy(&to[at - offset], page_at(at).data + at % page_bytes, bytes);
  });
}

void Allocation::poke(std::size_t offset, std::span<const std::byte> from) {
  for_each_part(offset, from.size(), page_bytes, [&](std::size_t at, std::size_t bytes) {
    Page& page = page_at(at);
    const std::size_t first = at % page_bytes;
    std::memcpy(page.data + first, &from[at - offset], bytes);
    page.mark_written(first, first + bytes);
    page.wake_watchers(first, first + bytes);
  });
}

const Region& Allocation::region_near(std::size_t offset) const {
  return *std::ranges::min_element(*regions_, {}, [&](const Region& region) {
    if (offset < region.start) return region.start - offset;
    return offset - region.start < region.bytes ? 0 : offset - region.start - region.bytes + 1;
  });
}

void Allocation::confine(const Region& region) {
  regions_ = region.name.empty() ? whole_ : std::make_shared<std::vector<Region>>(1, region);
}

std::string Allocation::describe(std::size_t offset) const {
  const Region& region = region_near(offset);
  return fmt::format("byte {} of {}", static_cast<std::ptrdiff_t>(offset - region.start),
                     region.name);
}

}  // namespace lockstep::sim
