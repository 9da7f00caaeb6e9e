// A binomial tree. Data goes up to the top rank and comes down again, in 2 ceil(log2 W) steps. A
// rank's place is its number counted from the top rank. Its subtree is a run of consecutive places
// that starts with its own.

#include <bit>

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {
namespace algorithms::tree {
namespace {

struct Node {
  int world;
  int top;
  int place;

  int rank() const { return (top + place) % world; }
  Node parent() const { return {world, top, place & (place - 1)}; }
  int subtree_end() const { return place == 0 ? world : std::min(world, place + (place & -place)); }
  /// Returns the chunks of `all`, which has one for each rank, that belong to this subtree.
  Range share(Range all) const { return all.chunks(place, subtree_end(), world); }

  /// The child with the smallest subtree comes first.
  std::vector<Node> children() const {
    std::vector<Node> nodes;
    for (int gap = 1; place + gap < subtree_end(); gap *= 2) {
      nodes.push_back({world, top, place + gap});
    }
    return nodes;
  }
};

Node node_of(int rank, int world, int top = 0) {
  return {world, top, (rank - top + world) % world};
}

/// Leaves the whole reduction in the top rank's `total`.
void reduce_up(Builder& b, const Node& node, Range total) {
  b.phase("up");
  const std::vector<Node> children = node.children();
  const Range incoming = b.scratch(children.empty() ? 0 : total.count);
  Range partial = b.input();
  for (const Node& child : children) {
    b.receive(child.rank(), incoming);
    b.reduce(total, partial, incoming);
    partial = total;
  }
  if (node.place == 0) {
    b.copy(total, partial);
  } else {
    b.send(node.parent().rank(), partial);
  }
}

/// Sends `part(child)` to each child. The largest subtree goes first, because its data has the
/// longest way to go.
template <class Part>
void pass_down(Builder& b, const Node& node, Part part) {
  b.phase("down");
  if (node.place != 0) b.receive(node.parent().rank(), part(node));
  const std::vector<Node> children = node.children();
  for (auto child = children.rbegin(); child != children.rend(); ++child) {
    b.send(child->rank(), part(*child));
  }
}

void pass_output_down(Builder& b, const Node& node) {
  pass_down(b, node, [&](const Node&) { return b.output(); });
}

void all_reduce(Builder& b) {
  const Node node = node_of(b.rank(), b.world());
  reduce_up(b, node, b.output());
  pass_output_down(b, node);
}

void reduce_scatter(Builder& b) {
  const Node node = node_of(b.rank(), b.world());
  const Range total = b.scratch(b.input().count);
  reduce_up(b, node, total);
  pass_down(b, node, [&](const Node& to) { return to.share(total); });
  b.copy(b.output(), total.chunk(b.rank(), b.world()));
}

void all_gather(Builder& b) {
  const Node node = node_of(b.rank(), b.world());
  b.copy(b.output().chunk(b.rank(), b.world()), b.input());
  for (const Node& child : node.children()) b.receive(child.rank(), child.share(b.output()));
  if (node.place != 0) b.send(node.parent().rank(), node.share(b.output()));
  pass_output_down(b, node);
}

void broadcast(Builder& b) {
  if (b.rank() == b.root()) b.copy(b.output(), b.input());
  pass_output_down(b, node_of(b.rank(), b.world(), b.root()));
}

void reduce(Builder& b) {
  const Range total = b.rank() == b.root() ? b.output() : b.scratch(b.input().count);
  reduce_up(b, node_of(b.rank(), b.world(), b.root()), total);
}

Claim claim(const Shape& shape, int rank) {
  if (shape.count == 0) return {};
  const bool rooted = is_rooted(shape.collective);
  const Node node = node_of(rank, shape.world, rooted ? shape.root : 0);
  const auto world = static_cast<std::uint64_t>(shape.world);
  const auto subtree = static_cast<std::uint64_t>(node.subtree_end() - node.place);
  const auto down = static_cast<unsigned>(std::bit_width(subtree - 1));
  const std::uint64_t up = node.place == 0 || rooted ? 0 : 1;
  switch (shape.collective) {
    case Collective::reduce_scatter: return {(up * world + subtree - 1) * shape.count, up + down};
    case Collective::all_gather: return {(up * subtree + down * world) * shape.count, up + down};
    case Collective::all_reduce:
    case Collective::broadcast: return {(up + down) * shape.count, up + down};
    case Collective::reduce: return node.place == 0 ? Claim{} : Claim{shape.count, 1};
    default: throw std::logic_error("tree has no " + name_of(shape.collective));
  }
}

std::uint64_t steps(const Shape& shape) {
  const std::uint64_t height = std::bit_width(static_cast<std::uint64_t>(shape.world - 1));
  return is_rooted(shape.collective) ? height : 2 * height;
}

}  // namespace
}  // namespace algorithms::tree

Algorithm tree_algorithm() {
  namespace own = algorithms::tree;
  return with_plain_defaults(
      {.name = "tree",
       .summary = "up a binomial tree and down again: whole buffers, in 2 log2(W) steps",
       .all_reduce = own::all_reduce,
       .reduce_scatter = own::reduce_scatter,
       .all_gather = own::all_gather,
       .broadcast = own::broadcast,
       .reduce = own::reduce,
       .claim = own::claim,
       .steps = own::steps});
}

}  // namespace lockstep
