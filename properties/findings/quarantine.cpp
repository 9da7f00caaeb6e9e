#include "properties/findings/quarantine.hpp"

#include <bit>

namespace lockstep {
namespace {

/// Once the check has failed, and this many failures in one world have fitted no region, calls like
/// them are set aside even if some have completed.
constexpr int max_outliers = 6;

/// Libraries switch algorithm by size, so the small and the large calls of a world are kept apart.
std::tuple<int, Nodes, bool> world_and_size_of(const CallProfile& call) {
  return {call.world, call.nodes, call.bytes() > (64 << 10)};
}

/// Returns the first and last count of the band that holds `count`. Each band is 2^bits times as
/// wide as the one before.
std::pair<std::size_t, std::size_t> band_of(std::size_t count, unsigned bits) {
  if (count == 0) return {0, 0};
  const std::size_t first = std::size_t{1} << ((std::bit_width(count) - 1) / bits * bits);
  return {first, (first << bits) - 1};
}

}  // namespace

void Quarantine::Region::add(const CallProfile& failed, Reach reach) {
  training.insert(failed.training);
  collectives.insert(failed.collective);
  dtypes.insert(failed.type.dtype);
  ops.insert(failed.op);
  conditions_in_all &= failed.conditions;
  conditions_in_any |= failed.conditions;
  counts.insert(failed.count);
  worlds[world_and_size_of(failed)].insert(failed.count);
  if (reach == Reach::own_count) return;

  const bool far = reach == Reach::far;
  counts_to_cover_a_world = std::min<std::size_t>(counts_to_cover_a_world, far ? 1 : 3);
  const auto band = band_of(failed.count, far ? 4 : 1);
  const std::size_t least = *counts.lower_bound(band.first);
  const std::size_t most = *std::prev(counts.upper_bound(band.second));
  if (least < most) count_ranges.push_back(far ? band : std::pair{least, most});
}

bool Quarantine::Region::holds(const CallProfile& call) const {
  // A call that fails alone fails among others too.
  const unsigned allowed = conditions_in_any | bit_of(Condition::several_calls);
  const auto world = worlds.find(world_and_size_of(call));
  if (world == worlds.end() || !training.contains(call.training) ||
      !collectives.contains(call.collective) || !dtypes.contains(call.type.dtype) ||
      !ops.contains(call.op) || (conditions_in_all & ~call.conditions) != 0 ||
      (call.conditions & ~allowed) != 0) {
    return false;
  }
  if (world->second.contains(call.count)) return true;
  return world->second.size() >= counts_to_cover_a_world &&
         (counts.contains(call.count) ||
          std::any_of(count_ranges.begin(), count_ranges.end(), [&](const auto& range) {
            return call.count >= range.first && call.count <= range.second;
          }));
}

void Quarantine::record(const Case& tried, const Symptom& symptom, const CompletedCalls& completed,
                        bool has_failed) {
  using enum Region::Reach;
  auto fault = std::find_if(faults_.begin(), faults_.end(),
                            [&](const Fault& known) { return alike(known.symptom, symptom); });
  if (fault == faults_.end()) fault = faults_.insert(fault, {symptom});
  const CallProfile failed(tried, symptom);
  fault->everywhere_seen.add(failed, far);

  // A region grows to hold the failure, as far as it can without holding a call that has completed.
  const auto grow = [&](Region& region) -> std::optional<Region::Reach> {
    for (const Region::Reach reach : {far, between_failures, own_count}) {
      Region grown = region;
      grown.add(failed, reach);
      const auto is_inside = [&](const auto& call) { return grown.holds(call.first); };
      if ((reach == far && !has_failed) || grown.training.size() > 1 ||
          std::any_of(completed.begin(), completed.end(), is_inside))
        continue;
      region = std::move(grown);
      return reach;
    }
    return std::nullopt;
  };
  std::optional<Region::Reach> reach;
  for (auto region = fault->regions.begin(); !reach && region != fault->regions.end(); ++region)
    reach = grow(*region);
  if (Region own; !reach && grow(own)) fault->regions.push_back(std::move(own));
  if (has_failed && reach != far) ++fault->outliers[failed.world];
}

bool Quarantine::avoids(const Case& tried) const {
  if (faults_.empty()) return false;
  for (const CallProfile& call : CallProfile::all_of(tried)) {
    for (const Fault& fault : faults_) {
      const auto outliers = fault.outliers.find(call.world);
      if (outliers != fault.outliers.end() && outliers->second >= max_outliers &&
          fault.everywhere_seen.holds(call)) {
        return true;
      }
      if (std::any_of(fault.regions.begin(), fault.regions.end(),
                      [&](const Region& region) { return region.holds(call); })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace lockstep
