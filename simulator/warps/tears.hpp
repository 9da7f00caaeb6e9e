#pragma once

#include "simulator/memory/accessor.hpp"

namespace lockstep::sim {

/// Follows a warp's polls that got one part of a vector store and missed another.
///
/// Such a tear is no race, and a protocol that checks every part just polls again. But where a lane
/// goes on with what it got, the tear may be the only explanation of a wrong value.
class Tears {
 public:
  /// Looks at the `sightings` of a lane's vector load from `offset` of the page, and clears them.
  void note_load(const Access& load, const Page& page, std::size_t offset);
  /// Reports the tears that no lane has mended by loading again.
  void report(RaceLog& log) const;

  std::vector<Sighting> sightings;

 private:
  struct Tear {
    Access load;
    const Page* page;
    std::size_t offset;
    Sighting missed;
  };

  std::vector<Tear> open_;
};

}  // namespace lockstep::sim
