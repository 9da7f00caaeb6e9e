#include "simulator/memory/race_log.hpp"

#include <algorithm>
#include <bit>

namespace lockstep::sim {
namespace {

/// Says what usually orders two accesses that stand to each other as these do.
std::string_view usual_order(const Race& race, const Operations& operations) {
  const Operation& first = operations[race.first.operation];
  const Operation& second = operations[race.second.operation];
  if (first.gpu != second.gpu && !(first.program && second.program)) {
    return "a copy or a memset is ordered with other ranks only through its own stream, by a "
           "kernel there that exchanges flags, or by a host that waits for that stream";
  }
  if (first.gpu != second.gpu) {
    return "no chain of flags leads from the first to the second. A flag covers other threads only "
           "through __syncthreads(), other blocks through a grid-wide barrier, and other kernels "
           "through a wait for their end";
  }
  if (first.stream != second.stream)
    return "they are on different streams, which takes cudaStreamWaitEvent";
  if (&first != &second) {
    return "a kernel that may start before the one ahead of it has ended must call "
           "cudaGridDependencySynchronize() first";
  }
  switch (operations.distance(race.first, race.second)) {
    case Scope::block: return "within a block, that takes a __syncthreads() between them";
    case Scope::cluster: return "within a cluster, that takes cluster.sync() between them";
    default: return "between blocks, that takes a flag with release and acquire, or grid.sync()";
  }
}

/// Accesses from different launches point to what lies between two calls, such as an end barrier.
std::string_view relative_launch(const Race& race, const Operations& operations) {
  const Program* const first = operations[race.first.operation].program;
  const Program* const second = operations[race.second.operation].program;
  if (!first || !second || first->name != second->name) return "";
  const int later = operations.launches_before(race.second.operation) -
                    operations.launches_before(race.first.operation);
  return later == 0 ? "" : later > 0 ? ", in a later launch" : ", in an earlier launch";
}

std::string what_is_missing(const Race& race, Race::Gap gap, const Operations& operations) {
  const Scope scope = operations.distance(race.first, race.second);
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
    case Race::Gap::narrow_load:
      return fmt::format(
          "the first was released and a flag was seen, but the flag's load has less than the {} "
          "scope that it needs to acquire it",
          name_of(scope));
    case Race::Gap::fences:
      return fmt::format(
          "a flag leads from the first to the second, but no release at {0} scope "
          "reaches the second: that takes {1} before the flag's store and after its "
          "load, or release and acquire, on a flag that is volatile or has {0} scope",
          name_of(scope), fence);
    case Race::Gap::everything: break;
  }
  return fmt::format("nothing orders them: {}", usual_order(race, operations));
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
  second += relative_launch(race, operations_);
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
                 "second: " + second, what_is_missing(race, gap, operations_)},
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
        .notes = {operations_.describe_byte(read, static_cast<int>(offset % cell_bytes), "reads")},
        .site = operations_.site_of(read)});
}

void RaceLog::add_torn_read(const Access& write, const Access& read, const Page& page,
                            std::size_t offset) {
  if (!torn_.insert(place_of(read)).second) return;
  keep({.kind = Incident::Kind::torn_read,
        .gpu = operations_[read.operation].gpu,
        .message = "a torn read at " + page.allocation->describe(page.start + offset),
        .notes = {"first: " + operations_.describe(write, write.pc, "writes"),
                  "second: " + operations_.describe(read, read.pc, "reads") +
                      ", gets only part of that vector, and goes on",
                  "the parts of a vector can arrive in any order, so a flag in one part says "
                  "nothing of the others"},
        .site = operations_.site_of(read),
        .took_effect = true});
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
  torn_.clear();
  return std::exchange(incidents_, {});
}

}  // namespace lockstep::sim
