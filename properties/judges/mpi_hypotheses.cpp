#include "properties/judges/mpi_hypotheses.hpp"

#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "properties/oracle/mpi_values.hpp"

namespace lockstep {
namespace {

/// Up to this world size every order of the ranks is tried.
constexpr std::size_t max_world_for_all_orders = 7;

class MpiHypothesisSearch {
 public:
  MpiHypothesisSearch(const Call& call, const OutputCheck& check, const Mismatch& mismatch)
      : call_(call), check_(check), mismatch_(mismatch), world_(check.inputs().column(0).size()) {}

  std::vector<Hypothesis> search() {
    if (is_location(call_.op)) try_ties();
    if (call_.op == Op::user_noncommutative) try_orders();
    if (is_user_defined(call_.op)) try_missing_inputs();
    if (!is_logical(call_.op) && find_mpi_type(call_.type) == nullptr) try_other_operators();
    return std::move(hypotheses_);
  }

 private:
  using Fits = std::function<bool(std::span<const Bits> inputs, Bits got)>;
  using Ranks = std::vector<std::size_t>;

  /// `bits` is the evidence that each element gives.
  void consider(const Fits& fits, double bits, std::size_t rivals,
                const std::function<Diagnosis()>& diagnosis) {
    for (const Sample& sample : mismatch_.samples) {
      if (!fits(check_.inputs().column(sample.element), sample.bits)) return;
    }
    const std::size_t elements = mismatch_.samples.size();
    hypotheses_.push_back({diagnosis(), bits * static_cast<double>(elements),
                           std::log2(static_cast<double>(rivals)), elements});
  }

  /// Considers that just these ranks' inputs were reduced, in this order.
  void consider_ranks(const Ranks& ranks, std::size_t rivals,
                      const std::function<Diagnosis()>& diagnosis) {
    const auto fits = [&](std::span<const Bits> inputs, Bits got) {
      std::vector<Bits> values;
      for (const std::size_t rank : ranks) values.push_back(inputs[rank]);
      return reduce_mpi_values(call_.type.dtype, call_.op, values) == got;
    };
    // Half of such a result is the same in any order, and the other half is not quite random.
    consider(fits, user_operand_bits / 2.0 - 3, rivals, diagnosis);
  }

  Ranks all_ranks() const {
    Ranks ranks(world_);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }

  /// A lost input gives such an element too, but in no more than half of its failures.
  void try_ties() {
    const auto fits = [&](std::span<const Bits> inputs, Bits got) {
      return contains(inputs, got) &&
             field_of(got, 0) == field_of(reduce_mpi_values(call_.type.dtype, call_.op, inputs), 0);
    };
    consider(fits, 1, 1, [] {
      return Diagnosis{Cause::wrong_tie,
                       "several ranks have that value, and MPI gives the lowest of their indices"};
    });
  }

  void try_orders() {
    std::vector<Ranks> orders;
    Ranks order = all_ranks();
    while (world_ <= max_world_for_all_orders && std::next_permutation(order.begin(), order.end()))
      orders.push_back(order);
    // In a larger world, only the orders that go round a ring either way are tried.
    for (std::size_t turn = 0; world_ > max_world_for_all_orders && turn < world_; ++turn) {
      std::rotate(order.begin(), order.begin() + 1, order.end());
      orders.push_back(order);
      orders.emplace_back(order.rbegin(), order.rend());
    }
    for (const Ranks& ranks : orders) {
      consider_ranks(ranks, orders.size(), [&] {
        return Diagnosis{Cause::wrong_order,
                         fmt::format("the inputs were combined in the order of ranks {}, but the "
                                     "operator does not commute",
                                     fmt::join(ranks, ", "))};
      });
    }
  }

  void try_missing_inputs() {
    for (std::size_t rank = 0; world_ > 1 && rank < world_; ++rank) {
      Ranks others = all_ranks();
      std::erase(others, rank);
      consider_ranks(others, world_, [&] {
        return Diagnosis{Cause::missing_input,
                         fmt::format("the input of rank {} is missing", rank)};
      });
    }
  }

  /// A min or a max would be one of the inputs, which many other mistakes give too.
  void try_other_operators() {
    constexpr std::array ops{Op::sum, Op::band, Op::bor, Op::bxor};
    for (const Op op : ops) {
      if (op == call_.op || (is_bitwise(op) && is_float(call_.type.dtype))) continue;
      const auto fits = [&](std::span<const Bits> inputs, Bits got) {
        const Expectation other =
            Expectation::of_reduction(call_.type.dtype, op, inputs, false, world_);
        return got != 0 && !contains(inputs, got) &&
               (is_float(call_.type.dtype) ? other.match(got) == Match::right
                                           : other.bits() == got);
      };
      consider(fits, 2, ops.size(), [&] {
        return Diagnosis{Cause::wrong_operator,
                         fmt::format("that is the {} of the inputs", name_of(op))};
      });
    }
  }

  const Call& call_;
  const OutputCheck& check_;
  const Mismatch& mismatch_;
  std::size_t world_;
  std::vector<Hypothesis> hypotheses_;
};

}  // namespace

std::vector<Hypothesis> find_mpi_hypotheses(const Call& call, const OutputCheck& check,
                                            const Mismatch& mismatch) {
  return MpiHypothesisSearch(call, check, mismatch).search();
}

}  // namespace lockstep
