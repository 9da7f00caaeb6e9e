#include "simulator/memory/race_log.hpp"

#include <algorithm>
#include <bit>

namespace lockstep::sim {
namespace {

std::string what_is_missing(const Race& race, Race::Gap gap, Scope scope) {
  constexpr std::string_view fences[]{"__threadfence_block()", "fence.acq_rel.cluster",
                                      "__threadfence()", "__threadfence_system()"};
  const std::string_view fence = fences[static_cast<int>(scope)];
  switch (gap) {
    case Race::Gap::narrow_scope:
      return fmt::format(
          "both are atomic, but at least one has less than the {} scope that they need",
          name_of(scope));
    case Race::Gap::non_coherent:
      return "the read is an ld.global.nc (__ldg, or a const __restrict__ pointer), which no fence "
             "orders; it is only for data that does not change while the kernel runs";
    case Race::Gap::acquire:
      return fmt::format(
          "the first was released and a flag was seen, but an acquire is missing: load "
          "the flag with acquire at {} scope, or put {} after that load",
          name_of(scope), fence);
    case Race::Gap::fences:
      return fmt::format(
          "a flag leads from the first to the second, but no release at {0} scope "
          "reaches the second: that takes {1} before the flag's store and after its "
          "load, or release and acquire, on a flag that is volatile or has {0} scope",
          name_of(scope), fence);
    case Race::Gap::everything: break;
  }
  if (scope == Scope::block)
    return "nothing orders them: a __syncthreads() is missing between them";
  return fmt::format("nothing orders them: no barrier, flag or stream leads from the {} to the {}",
                     race.first_writes ? "write" : "read",
                     race.second_writes ? (race.first_writes ? "other" : "write") : "read");
}

}  // namespace

RaceLog::Place RaceLog::place_of(const Access& access) const {
  return {operations_[access.operation].program, static_cast<std::uint32_t>(access.pc)};
}

bool RaceLog::is_new(const Race& race) {
  const auto known = races_.find({place_of(race.first), place_of(race.second)});
  if (known == races_.end()) return true;
  // An instance that took effect explains more than one that did not.
  return race.took_effect && known->second && !incidents_[*known->second].took_effect;
}

void RaceLog::add(const Race& race, Race::Gap gap, const Page& page, std::size_t cell_offset) {
  const int byte = std::countr_zero(static_cast<unsigned>(race.first.bytes & race.second.bytes));
  const auto verb = [](bool writes) { return writes ? "writes" : "reads"; };
  std::string second = operations_.describe_byte(race.second, byte, verb(race.second_writes));
  if (race.took_effect) {
    second += race.second_writes ? ", and lands before the first" : ", and gets the older value";
  }
  const std::string sites[]{operations_.site_of(race.first), operations_.site_of(race.second)};
  const auto [lower, higher] = std::minmax(sites[0], sites[1]);
  races_[{place_of(race.first), place_of(race.second)}] = keep(
      {.gpu = operations_[race.second.operation].gpu,
       .message = "a race on " + page.allocation->describe(page.start + cell_offset +
                                                           static_cast<std::size_t>(byte)),
       .notes = {"first: " + operations_.describe_byte(race.first, byte, verb(race.first_writes)),
                 "second: " + second,
                 what_is_missing(race, gap, operations_.distance(race.first, race.second))},
       .site = lower + " and " + higher,
       .took_effect = race.took_effect});
  firsts_.insert(place_of(race.first));
}

void RaceLog::add_uninitialised_read(const Access& read, const Page& page, std::size_t offset) {
  if (!uninitialised_.insert(place_of(read)).second) return;
  const int gpu = operations_[read.operation].gpu;
  keep({.kind = Incident::Kind::uninitialised_read,
        .gpu = gpu,
        .message = fmt::format("rank {} reads {}, which nothing has written", gpu,
                               page.allocation->describe(page.start + offset)),
        .notes = {operations_.describe(read, read.pc, "reads")},
        .site = operations_.site_of(read)});
}

std::optional<std::size_t> RaceLog::keep(Incident incident) {
  constexpr std::size_t most_incidents = 64;
  auto same = std::ranges::find_if(incidents_, [&](const Incident& other) {
    return other.kind == incident.kind && other.site == incident.site;
  });
  if (same == incidents_.end()) {
    if (incidents_.size() == most_incidents) return std::nullopt;
    same = incidents_.insert(same, std::move(incident));
  } else if (incident.took_effect && !same->took_effect) {
    *same = std::move(incident);
  }
  return static_cast<std::size_t>(same - incidents_.begin());
}

std::vector<Incident> RaceLog::take() {
  races_.clear();
  uninitialised_.clear();
  return std::exchange(incidents_, {});
}

}  // namespace lockstep::sim
