#include "properties/cases/shrink.hpp"

#include <rapidcheck/Shrinkable.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>

#include "properties/cases/simplify.hpp"

namespace lockstep {
namespace {

/// A case, and the pass that produced it. The passes go through the simplifications twice. A node's
/// children continue from its own pass, so that costly candidates are not tried again after every
/// successful step.
struct ShrinkNode {
  Case tried;
  int pass;
};

rc::Seq<ShrinkNode> children(const ShrinkNode& node, const SupportedCases& supported) {
  std::vector<int> passes;
  for (int pass = node.pass; pass < 2 * simplifications; ++pass) {
    // Each world size needs a launch of its own, so the ranks are reduced only in the first round.
    if (pass != simplifications + static_cast<int>(Simplification::ranks)) passes.push_back(pass);
  }
  return rc::seq::mapcat(rc::seq::fromContainer(std::move(passes)), [node, &supported](int pass) {
    const auto way = static_cast<Simplification>(pass % simplifications);
    return rc::seq::map(rc::seq::fromContainer(simplify(node.tried, way, supported)),
                        [pass](Case tried) {
                          return ShrinkNode{std::move(tried), pass};
                        });
  });
}

}  // namespace

ShrinkResult shrink(const Case& failing, const SupportedCases& supported,
                    const std::function<bool(const Case&)>& still_fails,
                    const std::function<bool()>& must_stop) {
  auto smallest = rc::shrinkable::shrinkRecur(
      ShrinkNode{failing, 0}, [&](const ShrinkNode& node) { return children(node, supported); });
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
