#pragma once

#include "properties/cases/scope.hpp"

// A check is a series of passes, each with a launch of its own.

namespace lockstep {

struct CheckPass {
  int world = 1;
  Nodes nodes{};
  bool light = false;  ///< It gets a few cases from all over the sweep, and not all of it.

  /// Its share of any limit, relative to other passes. A single rank can show few faults.
  double weight() const { return light || world == 1 ? 1 : 4; }
  bool operator==(const CheckPass&) const = default;
};

/// Returns the passes in the order in which they run. The light ones in each world follow its
/// first.
std::vector<CheckPass> passes_of(const Scope& scope, const Capabilities& capabilities,
                                 bool asks_for_nodes);

/// Returns a layout of each kind that this world allows, simplest first: one rank to a node, equal
/// nodes and unequal ones, with the ranks dealt in blocks and in turn.
std::vector<Nodes> layouts_of(int world);

/// Returns the worlds that a failing case may be shrunk to, in ascending order.
std::vector<int> shrinkable_worlds(const Scope& scope, const Capabilities& capabilities);

}  // namespace lockstep
