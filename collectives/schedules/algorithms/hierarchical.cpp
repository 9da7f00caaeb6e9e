// A two-level algorithm, for slow links between nodes. The ranks of each node send their data to
// its leader, the leaders form a ring, and each leader hands the result back. A node is a run of
// consecutive ranks, and the last node may be smaller than the others.

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {
namespace algorithms::hierarchical {
namespace {

/// The nodes, as one rank sees them.
struct Nodes {
  Shape shape;
  int size;
  int rank;
  int count = (shape.world + size - 1) / size;
  int own = rank / size;

  int first(int node) const { return wrapped(node, count) * size; }
  int end(int node) const { return std::min(first(node) + size, shape.world); }
  /// A node's leader is its first rank, except that the root of a broadcast leads its own node.
  int leader(int node) const {
    const bool rooted = is_rooted(shape.collective);
    return rooted && wrapped(node, count) == shape.root / size ? shape.root : first(node);
  }
  bool leads() const { return rank == leader(own); }

  /// Returns the part of the whole buffer that a node is responsible for in the ring.
  Range piece(Range all, int node) const {
    return shape.collective == Collective::all_reduce
               ? all.chunk(node, count)
               : all.chunks(first(node), end(node), shape.world);
  }

  /// Returns one transfer of `part(member)` for each other rank of this node.
  template <class Part>
  std::vector<Transfer> with_members(Part part) const {
    std::vector<Transfer> transfers;
    for (int member = first(own); member < end(own); ++member) {
      if (member != rank) transfers.push_back({member, part(member)});
    }
    return transfers;
  }
};

/// Reduces within the node and then round the ring, which leaves each leader with the result for
/// its own piece of `total`.
void reduce_in(Builder& b, const Nodes& nodes, Range total) {
  const Range inbox = b.scratch(b.world() > 1 ? total.count : 0);
  b.phase("node");
  b.copy(total, b.input());
  for (int member = b.rank() + 1; member < nodes.end(nodes.own); ++member) {
    b.receive(member, inbox);
    b.reduce(total, total, inbox);
  }
  b.phase("rs");
  for (int step = 1; step < nodes.count; ++step) {
    const Range mine = nodes.piece(total, nodes.own - step - 1);
    b.exchange({{nodes.leader(nodes.own + 1), nodes.piece(total, nodes.own - step)}},
               {{nodes.leader(nodes.own - 1), inbox.part(0, mine.count)}});
    b.reduce(mine, mine, inbox.part(0, mine.count));
  }
}

/// Passes each leader's piece of the output round the ring, and then gives the whole output to the
/// other ranks of the node.
void gather_out(Builder& b, const Nodes& nodes) {
  b.phase("ag");
  for (int step = 0; step < nodes.count - 1; ++step) {
    b.exchange({{nodes.leader(nodes.own + 1), nodes.piece(b.output(), nodes.own - step)}},
               {{nodes.leader(nodes.own - 1), nodes.piece(b.output(), nodes.own - step - 1)}});
  }
  b.phase("back");
  b.exchange(nodes.with_members([&](int) { return b.output(); }), {});
}

void lead_all_reduce(Builder& b, const Nodes& nodes) {
  reduce_in(b, nodes, b.output());
  gather_out(b, nodes);
}

void lead_reduce_scatter(Builder& b, const Nodes& nodes) {
  const Range total = b.scratch(b.input().count);
  reduce_in(b, nodes, total);
  b.exchange(nodes.with_members([&](int rank) { return total.chunk(rank, b.world()); }), {});
  b.copy(b.output(), total.chunk(b.rank(), b.world()));
}

void lead_all_gather(Builder& b, const Nodes& nodes) {
  b.copy(b.output().chunk(b.rank(), b.world()), b.input());
  b.exchange({}, nodes.with_members([&](int rank) { return b.output().chunk(rank, b.world()); }));
  gather_out(b, nodes);
}

void lead_broadcast(Builder& b, const Nodes& nodes) {
  if (b.rank() == b.root()) {
    b.copy(b.output(), b.input());
  } else {
    b.receive(nodes.leader(nodes.own - 1), b.output());
  }
  std::vector<Transfer> sends = nodes.with_members([&](int) { return b.output(); });
  if (const int next = nodes.leader(nodes.own + 1); next != b.root())
    sends.push_back({next, b.output()});
  b.exchange(sends, {});
}

using Lead = void (*)(Builder&, const Nodes&);

/// A leader runs `lead`. Any other rank only hands its input to its leader and gets its output
/// back.
void emit(Builder& b, const Nodes& nodes, Lead lead) {
  if (nodes.leads()) return lead(b, nodes);
  if (b.shape().collective != Collective::broadcast) b.send(nodes.leader(nodes.own), b.input());
  b.receive(nodes.leader(nodes.own), b.output());
}

Claim claim(const Nodes& nodes) {
  const auto& [collective, world, count, root, in_place] = nodes.shape;
  const bool rooted = is_rooted(collective);
  if (count == 0 || (rooted && !nodes.leads())) return {};
  if (!nodes.leads()) return {input_count(collective, count, world), 1};
  const auto size_of_node = [&](int node) {
    return static_cast<std::uint64_t>(nodes.end(node) - nodes.first(node));
  };

  Claim ring{0, static_cast<std::uint64_t>(nodes.count - 1)};
  if (collective == Collective::all_reduce) {
    // The leaders send what a plain ring does, in which rank r ends up with piece r + 1.
    ring = ring_algorithm().claim({.world = nodes.count, .count = count},
                                  wrapped(nodes.own - 1, nodes.count));
  } else if (rooted) {
    ring = nodes.leader(nodes.own + 1) == root ? Claim{} : Claim{count, 1};
  } else {
    const int unsent = collective == Collective::all_gather ? nodes.own + 1 : nodes.own;
    ring.elements = (static_cast<std::uint64_t>(world) - size_of_node(unsent)) * count;
  }
  const std::uint64_t members = size_of_node(nodes.own) - 1;
  return {ring.elements + members * output_count(collective, count, world),
          ring.messages + members};
}

std::uint64_t steps(const Nodes& nodes) {
  const int members = nodes.end(0) - 1;
  const int back = members > 0 ? 1 : 0;
  const int lap = nodes.count - 1;
  const int last = nodes.shape.root / nodes.size - 1;
  switch (nodes.shape.collective) {
    case Collective::all_reduce: return static_cast<std::uint64_t>(members + 2 * lap + back);
    case Collective::reduce_scatter: return static_cast<std::uint64_t>(members + lap + back);
    case Collective::all_gather: return static_cast<std::uint64_t>(lap + 2 * back);
    case Collective::broadcast:
      return static_cast<std::uint64_t>(lap + (nodes.end(last) - nodes.first(last) > 1));
    default: throw std::logic_error("hierarchical has no " + name_of(nodes.shape.collective));
  }
}

}  // namespace
}  // namespace algorithms::hierarchical

Algorithm hierarchical_algorithm(int ranks_per_node) {
  namespace own = algorithms::hierarchical;
  const auto led_by = [=](own::Lead lead) {
    return [=](Builder& b) { own::emit(b, {b.shape(), ranks_per_node, b.rank()}, lead); };
  };
  return with_plain_defaults(
      {.name = "hierarchical",
       .summary =
           "to each node's leader, round a ring of leaders, and back; :N sets the ranks per node",
       .all_reduce = led_by(own::lead_all_reduce),
       .reduce_scatter = led_by(own::lead_reduce_scatter),
       .all_gather = led_by(own::lead_all_gather),
       .broadcast = led_by(own::lead_broadcast),
       .claim =
           [=](const Shape& shape, int rank) {
             return own::claim({shape, ranks_per_node, rank});
           },
       .steps =
           [=](const Shape& shape) {
             return own::steps({shape, ranks_per_node, 0});
           }});
}

}  // namespace lockstep
