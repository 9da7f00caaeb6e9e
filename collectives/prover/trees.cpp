#include "collectives/prover/trees.hpp"

#include <fmt/core.h>

namespace lockstep {

Trees::Trees(int world) : world_(static_cast<Id>(world)), nodes_(world_ + 1) {
  nodes_[undefined].aligned = false;
}

Trees::Id Trees::combine(Id left, Id right, std::int64_t skew, Site site) {
  nodes_.push_back({left, right, skew, site,
                    std::min(nodes_[left].leaves + nodes_[right].leaves, world_ + 1),
                    skew == 0 && nodes_[left].aligned && nodes_[right].aligned});
  return static_cast<Id>(nodes_.size() - 1);
}

std::vector<int> Trees::ranks_in(Id tree) const {
  std::vector<int> ranks;
  for (std::vector<Id> open{tree}; !open.empty();) {
    const Id next = open.back();
    open.pop_back();
    if (is_leaf(next)) {
      ranks.push_back(static_cast<int>(next) - 1);
    } else {
      open.push_back(nodes_[next].left);
      open.push_back(nodes_[next].right);
    }
  }
  return ranks;
}

bool Trees::is_complete(Id tree) {
  known_complete_.resize(nodes_.size());
  if (known_complete_[tree]) return true;
  if (!nodes_[tree].aligned || nodes_[tree].leaves != world_) return false;
  std::vector<bool> met(world_);
  for (const int rank : ranks_in(tree)) {
    if (met[static_cast<std::size_t>(rank)]) return false;
    met[static_cast<std::size_t>(rank)] = true;
  }
  known_complete_[tree] = true;
  return true;
}

std::map<Trees::Leaf, std::uint64_t> Trees::leaves(Id tree) const {
  // An operand has a lower id than its result, so taking the highest id first visits each shared
  // subtree only once.
  constexpr std::size_t max_visits = 1 << 20;
  constexpr std::uint64_t max_times = std::uint64_t{1} << 62;
  std::map<std::pair<Id, std::int64_t>, std::uint64_t, std::greater<>> open{{{tree, 0}, 1}};
  std::map<Leaf, std::uint64_t> found;
  for (std::size_t visits = 0; !open.empty() && visits < max_visits; ++visits) {
    const auto [id, distance] = open.begin()->first;
    const std::uint64_t times = open.begin()->second;
    open.erase(open.begin());
    const auto add = [&](std::uint64_t& sum) { sum = std::min(sum + times, max_times); };
    if (is_leaf(id)) {
      add(found[{static_cast<int>(id) - 1, id == undefined ? 0 : distance}]);
    } else {
      add(open[{nodes_[id].left, distance}]);
      add(open[{nodes_[id].right, distance + nodes_[id].skew}]);
    }
  }
  return found;
}

std::optional<Trees::Id> Trees::first_mistake(Id tree) const {
  const auto is_mistaken = [&](Id id) {
    if (is_leaf(id)) return false;
    if (!nodes_[id].aligned || nodes_[id].leaves > world_) return true;
    std::vector<int> ranks = ranks_in(id);
    std::sort(ranks.begin(), ranks.end());
    return std::adjacent_find(ranks.begin(), ranks.end()) != ranks.end();
  };
  if (!is_mistaken(tree)) return std::nullopt;
  for (;;) {
    if (is_mistaken(nodes_[tree].left)) {
      tree = nodes_[tree].left;
    } else if (is_mistaken(nodes_[tree].right)) {
      tree = nodes_[tree].right;
    } else {
      return tree;
    }
  }
}

Trees::Id Trees::canonical(Id tree) {
  if (is_leaf(tree)) return tree;
  if (canonical_[tree] == undefined) {
    const Id left = canonical(nodes_[tree].left);
    const Id right = canonical(nodes_[tree].right);
    const std::uint64_t operands =
        std::uint64_t{std::min(left, right)} << 32 | std::max(left, right);
    canonical_[tree] = by_operands_.try_emplace(operands, tree).first->second;
  }
  return canonical_[tree];
}

bool Trees::same_order(Id a, Id b) {
  if (a == b) return true;
  canonical_.resize(nodes_.size(), undefined);
  return canonical(a) == canonical(b);
}

std::vector<float> Trees::inputs_that_differ(Id a, Id b) {
  std::vector<bool> left_in_b(world_);
  for (const int rank : ranks_in(nodes_[b].left)) left_in_b[static_cast<std::size_t>(rank)] = true;
  const auto side_in_b = [&](int rank) -> bool {
    return left_in_b[static_cast<std::size_t>(rank)];
  };

  const Node& top = nodes_[a];
  for (const auto& [half, other] : {std::pair{top.left, top.right}, {top.right, top.left}}) {
    const std::vector<int> ranks = ranks_in(half);
    for (const int rank : ranks) {
      if (side_in_b(rank) == side_in_b(ranks[0])) continue;
      // In `a` the two large inputs cancel before the 1 is added. In `b` the 1 is added to one of
      // them first, and is lost to rounding.
      std::vector<float> inputs(world_);
      inputs[static_cast<std::size_t>(std::min(rank, ranks[0]))] = 1e8F;
      inputs[static_cast<std::size_t>(std::max(rank, ranks[0]))] = -1e8F;
      inputs[static_cast<std::size_t>(ranks_in(other)[0])] = 1;
      return inputs;
    }
  }
  // Both trees split the ranks into the same two halves, so they differ within one half.
  const bool swapped = !side_in_b(ranks_in(top.left)[0]);
  const Id like_left = swapped ? nodes_[b].right : nodes_[b].left;
  const Id like_right = swapped ? nodes_[b].left : nodes_[b].right;
  return same_order(top.left, like_left) ? inputs_that_differ(top.right, like_right)
                                         : inputs_that_differ(top.left, like_left);
}

float Trees::sum(Id tree, const std::vector<float>& inputs) const {
  if (is_leaf(tree)) return inputs[tree - 1];
  return sum(nodes_[tree].left, inputs) + sum(nodes_[tree].right, inputs);
}

std::string Trees::describe(Id tree) const {
  if (is_leaf(tree)) return fmt::format("x{}", tree - 1);
  return fmt::format("({} + {})", describe(nodes_[tree].left), describe(nodes_[tree].right));
}

}  // namespace lockstep
