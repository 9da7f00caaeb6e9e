#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "collectives/prover/proof.hpp"

namespace lockstep {

/// Reduction trees over the ranks' inputs. A tree does not say which element its leaves are, so one
/// tree serves a run of any length.
class Trees {
 public:
  using Id = std::uint32_t;
  static constexpr Id undefined = 0;

  struct Node {
    Id left = undefined;
    Id right = undefined;
    std::int64_t skew = 0;  ///< How much further on in the inputs the right operand's element is.
    Site site{};
    std::uint32_t leaves = 1;  ///< Stops counting above the world's size.
    bool aligned = true;       ///< No leaf is undefined, and all are the same element.
  };

  /// Whose input, and how far from the tree's own element. The rank of undefined memory is -1.
  using Leaf = std::pair<int, std::int64_t>;

  explicit Trees(int world);

  static Id input_of(int rank) { return static_cast<Id>(rank) + 1; }
  bool is_leaf(Id tree) const { return tree <= world_; }
  const Node& operator[](Id tree) const { return nodes_[tree]; }
  std::size_t size() const { return nodes_.size(); }

  Id combine(Id left, Id right, std::int64_t skew, Site site);

  /// Whether it holds the same element of every rank's input exactly once.
  bool is_complete(Id tree);
  /// How often it holds each leaf. For a tree of absurd size, only some of them.
  std::map<Leaf, std::uint64_t> leaves(Id tree) const;
  /// The first reduction under `tree` that no later one can make right, if any.
  std::optional<Id> first_mistake(Id tree) const;

  /// Of complete trees. The operands of one reduction may be swapped, but not regrouped.
  bool same_order(Id a, Id b);
  /// Of complete trees in different orders: f32 inputs, by rank, whose sums differ.
  std::vector<float> inputs_that_differ(Id a, Id b);
  float sum(Id tree, const std::vector<float>& inputs) const;
  /// "((x0 + x1) + x2)"
  std::string describe(Id tree) const;

 private:
  /// One number for all trees of the same order.
  Id canonical(Id tree);
  /// Of a tree with few leaves.
  std::vector<int> ranks_in(Id tree) const;

  Id world_;
  std::vector<Node> nodes_;
  std::vector<bool> known_complete_;

  std::vector<Id> canonical_;
  std::unordered_map<std::uint64_t, Id> by_operands_;
};

}  // namespace lockstep
