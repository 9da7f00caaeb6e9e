#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "collectives/prover/proof.hpp"

namespace lockstep {

/// Reduction trees whose leaves are the ranks' inputs. A tree does not record the index of its
/// elements, so one tree describes a run of any length.
class Trees {
 public:
  using Id = std::uint32_t;
  static constexpr Id undefined = 0;

  struct Node {
    Id left = undefined;
    Id right = undefined;
    std::int64_t skew = 0;  ///< The right operand's index in the inputs, less the left operand's.
    Site site{};
    std::uint32_t leaves = 1;  ///< The number of leaves, capped at one more than the world.
    bool aligned = true;       ///< No leaf is undefined, and all leaves have the same index.
  };

  /// The rank whose input a leaf is, and the leaf's index relative to the tree's own. Undefined
  /// memory has the rank -1.
  using Leaf = std::pair<int, std::int64_t>;

  explicit Trees(int world);

  static Id input_of(int rank) { return static_cast<Id>(rank) + 1; }
  bool is_leaf(Id tree) const { return tree <= world_; }
  const Node& operator[](Id tree) const { return nodes_[tree]; }
  std::size_t size() const { return nodes_.size(); }

  Id combine(Id left, Id right, std::int64_t skew, Site site);

  /// Whether the tree holds the same element of every rank's input, each exactly once.
  bool is_complete(Id tree);
  /// Counts how often each leaf occurs in the tree. If the tree is enormous, only some leaves are
  /// counted.
  std::map<Leaf, std::uint64_t> leaves(Id tree) const;
  /// Returns the earliest reduction in the tree that no later one could put right, if there is one.
  std::optional<Id> first_mistake(Id tree) const;

  /// Whether two complete trees reduce in the same order. Swapping the two operands of a reduction
  /// keeps the order, but regrouping does not.
  bool same_order(Id a, Id b);
  /// Returns an f32 input for each rank such that the two trees give different sums. The trees must
  /// be complete, and in different orders.
  std::vector<float> inputs_that_differ(Id a, Id b);
  float sum(Id tree, const std::vector<float>& inputs) const;
  /// Returns text such as "((x0 + x1) + x2)".
  std::string describe(Id tree) const;

 private:
  /// Returns an id that is the same for all trees that reduce in the same order.
  Id canonical(Id tree);
  /// Lists the rank of every leaf. It does not skip shared subtrees, so the tree must be small.
  std::vector<int> ranks_in(Id tree) const;

  Id world_;
  std::vector<Node> nodes_;
  std::vector<bool> known_complete_;

  std::vector<Id> canonical_;
  std::unordered_map<std::uint64_t, Id> by_operands_;
};

}  // namespace lockstep
