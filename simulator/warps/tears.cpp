#include "simulator/warps/tears.hpp"

#include <algorithm>

namespace lockstep::sim {

void Tears::note_load(const Access& load, const Page& page, std::size_t offset) {
  constexpr std::size_t most_open = 2 * warp_size;
  std::erase_if(open_, [&](const Tear& tear) {
    return tear.load.thread == load.thread && tear.page == &page && tear.offset == offset;
  });
  const auto missed = std::ranges::find_if(sightings, [&](const Sighting& one) {
    return one.missed && std::ranges::any_of(sightings, [&](const Sighting& other) {
             return !other.missed && Stamp{other.write} == Stamp{one.write};
           });
  });
  if (missed != sightings.end() && open_.size() < most_open)
    open_.push_back({load, &page, offset, *missed});
  sightings.clear();
}

void Tears::report(RaceLog& log) const {
  for (const Tear& tear : open_)
    log.add_torn_read(tear.missed.write, tear.load, *tear.page, tear.missed.offset);
}

}  // namespace lockstep::sim
