#include "collectives/core/nodes.hpp"

#include <charconv>
#include <numeric>

#include <fmt/format.h>

#include "collectives/core/capabilities.hpp"

namespace lockstep {
namespace {

constexpr std::string_view cyclic_suffix = ":cyclic";

}  // namespace

int Nodes::ranks() const { return std::accumulate(sizes.begin(), sizes.end(), 0); }

std::vector<int> Nodes::of_ranks() const {
  std::vector<int> nodes;
  std::vector<int> room = sizes;
  for (std::size_t node = 0; std::ssize(nodes) < ranks(); node = (node + 1) % room.size()) {
    const int taken = cyclic ? std::min(room[node], 1) : room[node];
    nodes.insert(nodes.end(), static_cast<std::size_t>(taken), static_cast<int>(node));
    room[node] -= taken;
  }
  return nodes;
}

Nodes parse_nodes(std::string_view text) {
  Nodes nodes{.cyclic = text.ends_with(cyclic_suffix)};
  if (nodes.cyclic) text.remove_suffix(cyclic_suffix.size());
  for (std::string word : split(text, ',')) {
    word.erase(0, word.find_first_not_of(' '));
    word.erase(word.find_last_not_of(' ') + 1);
    int size = 0;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, size).ptr != end || size < 1)
      throw UsageError("expected the number of ranks on each node, such as 4,4,2 or 4,4:cyclic");
    if (size > max_world - nodes.ranks())
      throw UsageError(fmt::format("the nodes may hold at most {} ranks in all", max_world));
    nodes.sizes.push_back(size);
  }
  return nodes;
}

std::string spelling_of(const Nodes& nodes) {
  return fmt::format("{}{}", fmt::join(nodes.sizes, ","), nodes.cyclic ? cyclic_suffix : "");
}

std::string describe(const Nodes& nodes) {
  std::vector<std::vector<int>> members(nodes.sizes.size());
  int rank = 0;
  for (const int node : nodes.of_ranks()) members[static_cast<std::size_t>(node)].push_back(rank++);
  std::vector<std::string> lists;
  std::ranges::transform(members, std::back_inserter(lists), rank_list);
  return counted(members.size(), "pretended node") + ": " + joined(lists, " | ");
}

std::string node_name(int node) { return fmt::format("node{:03}", node); }

}  // namespace lockstep
