#include "properties/cases/shrink.hpp"

#include <rapidcheck/Shrinkable.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>

#include "properties/cases/simplify.hpp"

namespace lockstep {
namespace {

/// A case, and the pass that made it. Passes go twice through the simplifications. Its children
/// go on from that pass, so that costly candidates are not tried again after every step.
struct Node {
  Case tried;
  int pass;
};

rc::Seq<Node> children(const Node& node, const SupportedCases& supported) {
  std::vector<int> passes;
  for (int pass = node.pass; pass < 2 * simplifications; ++pass) {
    // Each world size costs a launch, so it gets one round.
    if (pass != simplifications + static_cast<int>(Simplification::ranks)) passes.push_back(pass);
  }
  return rc::seq::mapcat(rc::seq::fromContainer(std::move(passes)), [node, &supported](int pass) {
    const auto way = static_cast<Simplification>(pass % simplifications);
    return rc::seq::map(rc::seq::fromContainer(simplify(node.tried, way, supported)),
                        [pass](Case tried) {
                          return Node{std::move(tried), pass};
                        });
  });
}

}  // namespace

Shrunk shrink(const Case& failing, const SupportedCases& supported,
              const std::function<bool(const Case&)>& still_fails,
              const std::function<bool()>& must_stop) {
  auto smallest = rc::shrinkable::shrinkRecur(
      Node{failing, 0}, [&](const Node& node) { return children(node, supported); });
  std::vector<Case> seen{failing};
  auto candidates = smallest.shrinks();
  while (auto candidate = candidates.next()) {
    const Case tried = candidate->value().tried;
    if (contains(seen, tried)) continue;
    if (must_stop()) return {smallest.value().tried, false};
    seen.push_back(tried);
    if (!still_fails(tried)) continue;
    smallest = *std::move(candidate);
    candidates = smallest.shrinks();
  }
  return {smallest.value().tried, true};
}

}  // namespace lockstep
