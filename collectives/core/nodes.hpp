#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// A layout of a world's ranks over pretended nodes. With no nodes, nothing is pretended.
struct Nodes {
  std::vector<int> sizes{};  ///< The number of ranks on each node.
  /// The ranks are dealt to the nodes in turn, skipping those that are full. Otherwise each node
  /// gets a block of consecutive ranks.
  bool cyclic = false;

  bool empty() const { return sizes.empty(); }
  int ranks() const;
  /// Returns the node of each rank.
  std::vector<int> of_ranks() const;

  auto operator<=>(const Nodes&) const = default;
};

/// Parses "4,4,2" or "4,4:cyclic". Throws UsageError for anything else.
Nodes parse_nodes(std::string_view text);
std::string spelling_of(const Nodes& nodes);
/// Returns text such as "2 pretended nodes: ranks 0 and 2 | rank 1".
std::string describe(const Nodes& nodes);
/// Returns the host name of a pretended node.
std::string node_name(int node);

}  // namespace lockstep
