#pragma once

#include <map>
#include <set>

#include "simulator/memory/allocation.hpp"

namespace lockstep::sim {

/// Two accesses to one place, of which one is a write, in the order in which they ran.
struct Race {
  /// How near the program came to ordering them.
  enum class Gap : std::uint8_t {
    everything,
    narrow_scope,  ///< Both are strong, but not at a scope that holds both.
    fences,        ///< A flag leads from one to the other, but carries nothing.
    acquire,       ///< The first was released, and the flag was seen.
    narrow_load,   ///< The same, but the flag's load has too narrow a scope.
    non_coherent   ///< The second is an `ld.global.nc`.
  };

  Access first;
  Access second;
  bool first_writes = true;
  bool second_writes = false;
  bool took_effect = false;
};

/// Collects races, and reads that were torn or uninitialised, and puts each site into words once.
class RaceLog {
 public:
  explicit RaceLog(const Operations& operations) : operations_(operations) {}

  /// Returns whether it must be added: these two instructions have not raced like this before.
  bool is_new(const Race& race);
  void add(const Race& race, Race::Gap gap, const Page& page, std::size_t cell_offset);
  void add_uninitialised_read(const Access& read, const Page& page, std::size_t offset);
  void add_torn_read(const Access& write, const Access& read, const Page& page, std::size_t offset);
  /// Whether this instruction ran first in a race, so that holding it up may reverse that race.
  bool ran_first(const Program* program, std::uint32_t pc) const {
    return !firsts_.empty() && firsts_.contains({program, pc});
  }
  void forget_firsts() { firsts_.clear(); }
  std::vector<Incident> take();

 private:
  using Place = std::pair<const Program*, std::uint32_t>;

  Place place_of(const Access& access) const;
  /// Returns the index of the incident with the same site, or nothing if there are too many.
  std::optional<std::size_t> keep(Incident incident);

  const Operations& operations_;
  std::vector<Incident> incidents_;
  std::map<std::pair<Place, Place>, std::optional<std::size_t>> races_;
  std::set<Place> uninitialised_;
  std::set<Place> torn_;
  std::set<Place> firsts_;
};

}  // namespace lockstep::sim
