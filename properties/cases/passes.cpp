#include "properties/cases/passes.hpp"

namespace lockstep {
namespace {

constexpr int first_far_world = 9;
constexpr int last_far_world = 17;
/// The seed chooses one of these, in turn.
constexpr std::array middle_far_worlds{15, 12, 13, 10, 14, 11};
/// Each launch takes about half a second, so larger worlds share the kinds of layout between them.
constexpr int max_world_with_all_layouts = 4;
constexpr std::size_t layouts_in_a_larger_world = 3;

bool has_far_worlds(const Scope& scope, const Capabilities& capabilities) {
  return scope.far_worlds && capabilities.mpi_interface;
}

/// Fills nodes of `size`, and puts the rest on a last one.
Nodes nodes_of_size(int size, int world, bool cyclic) {
  Nodes nodes{std::vector(static_cast<std::size_t>(world / size), size), cyclic};
  if (world % size != 0) nodes.sizes.push_back(world % size);
  return nodes;
}

/// Makes each node larger than the one before.
Nodes growing_nodes(int world) {
  Nodes nodes;
  for (int size = world > 3 && world % 2 == 1 ? 2 : 1; nodes.ranks() + size <= world; ++size)
    nodes.sizes.push_back(size);
  nodes.sizes.back() += world - nodes.ranks();
  return nodes;
}

/// Returns `count` of the world's layouts. Neighbouring worlds get different kinds.
std::vector<Nodes> some_layouts_of(int world, std::size_t count, std::uint64_t seed) {
  std::vector<Nodes> layouts = layouts_of(world);
  if (layouts.size() <= count) return layouts;
  // The second is the commonest on a cluster: nodes that are filled one after another.
  std::swap(layouts[0], layouts[1]);
  const std::size_t turn =
      (seed % layouts.size() + static_cast<std::size_t>(world)) % (layouts.size() - 1);
  std::rotate(layouts.begin() + 1, layouts.begin() + 1 + static_cast<std::ptrdiff_t>(turn),
              layouts.end());
  layouts.resize(count);
  return layouts;
}

}  // namespace

std::vector<Nodes> layouts_of(int world) {
  std::vector<Nodes> layouts;
  const auto add = [&](const Nodes& nodes) {
    const auto is_same = [&](const Nodes& known) { return known.of_ranks() == nodes.of_ranks(); };
    if (nodes.sizes.size() > 1 && std::ranges::none_of(layouts, is_same)) layouts.push_back(nodes);
  };
  if (world < 2) return layouts;
  int divisor = 2;
  int other = 2;
  while (world % divisor != 0) ++divisor;
  while (world % other == 0) ++other;
  add(nodes_of_size(1, world, false));
  add(nodes_of_size(divisor, world, false));
  add(nodes_of_size(other, world, false));
  add(nodes_of_size(world / divisor, world, true));
  add(growing_nodes(world));
  add(nodes_of_size(world / divisor, world, false));
  add(nodes_of_size(other, world, true));
  return layouts;
}

std::vector<CheckPass> passes_of(const Scope& scope, const Capabilities& capabilities,
                                 bool asks_for_nodes) {
  std::vector<CheckPass> passes;
  for (const Nodes& nodes : scope.nodes) passes.push_back({nodes.ranks(), nodes});
  if (!passes.empty()) {
    std::ranges::stable_sort(passes, {}, &CheckPass::world);
    return passes;
  }
  const auto add_layouts = [&](int world, std::size_t count) {
    if (!asks_for_nodes || !scope.pretends_nodes) return;
    for (const Nodes& nodes : some_layouts_of(world, count, scope.seed))
      passes.push_back({world, nodes, true});
  };
  for (const int world : scope.worlds) {
    passes.push_back({world});
    const bool gets_all = world <= max_world_with_all_layouts || scope.worlds.size() <= 3;
    add_layouts(world, gets_all ? SIZE_MAX : layouts_in_a_larger_world);
  }
  if (!has_far_worlds(scope, capabilities)) return passes;
  // Tables of 8 and of 16 ranks overflow in the first and the last.
  for (const int world :
       {first_far_world, middle_far_worlds.at(scope.seed % middle_far_worlds.size()), 16,
        last_far_world}) {
    passes.push_back({world, {}, true});
    if (world == first_far_world || world == last_far_world) add_layouts(world, 1);
  }
  return passes;
}

std::vector<int> shrinkable_worlds(const Scope& scope, const Capabilities& capabilities) {
  std::vector<int> worlds = scope.worlds;
  while (has_far_worlds(scope, capabilities) && worlds.back() < last_far_world)
    worlds.push_back(worlds.back() + 1);
  return worlds;
}

}  // namespace lockstep
