#include "simulator/server/deadlock.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::sim {
namespace {

std::string whereabouts_of(const Rank& rank) {
  if (rank.has_gone()) return "has exited";
  const Blocking& request = rank.blocked.front().request;
  if (const auto* wait = std::get_if<Wait>(&request))
    return (wait->until == Wait::Until::finished ? "waits in " : "keeps calling ") + wait->call;
  switch (std::get<Meet>(request).purpose) {
    case Meet::Purpose::gather: return "waits in an exchange with the other ranks";
    case Meet::Purpose::restart: return "waits to begin its next calls";
    case Meet::Purpose::finish: break;
  }
  return "has finished its calls";
}

/// Returns a line for each group of ranks that wait in the same way.
std::vector<std::string> lines_on_hosts(std::span<const Rank> ranks) {
  if (ranks.size() == 1) return {"the host " + whereabouts_of(ranks.front())};
  std::vector<std::pair<std::string, std::vector<int>>> groups;
  for (const Rank& rank : ranks) {
    const std::string where = whereabouts_of(rank);
    auto group = std::ranges::find_if(groups, [&](const auto& one) { return one.first == where; });
    if (group == groups.end()) group = groups.insert(group, {where, {}});
    group->second.push_back(rank.hello->host);
  }
  std::vector<std::string> lines;
  for (const auto& [where, members] : groups) {
    lines.push_back(fmt::format("the host of {} {} {}",
                                members.size() > 1 ? "each of ranks" : "rank",
                                fmt::join(members, ", "), where));
  }
  return lines;
}

}  // namespace

Incident deadlock_of(std::span<const Rank> ranks, std::optional<Incident> on_gpus,
                     std::chrono::seconds waited) {
  const std::vector<std::string> hosts = lines_on_hosts(ranks);
  Incident incident{.kind = Incident::Kind::deadlock, .site = "the hosts"};
  if (on_gpus) {
    incident = std::move(*on_gpus);
    incident.notes.insert(incident.notes.end(), hosts.begin(), hosts.end());
  } else {
    incident.message = fmt::format("the GPUs are idle, and {}", fmt::join(hosts, ", but "));
  }
  if (waited.count() > 0) {
    incident.notes.push_back(fmt::format(
        "a host could still have acted, but gave the GPUs nothing to do for {} s", waited.count()));
  }
  return incident;
}

}  // namespace lockstep::sim
