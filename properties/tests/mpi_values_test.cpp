#include "properties/oracle/mpi_values.hpp"

#include <gmock/gmock.h>

#include "properties/cases/scope.hpp"
#include "properties/oracle/inputs.hpp"

namespace lockstep {
namespace {

constexpr Bits pair_of(std::int32_t value, std::int32_t index) {
  return static_cast<std::uint32_t>(value) | Bits{static_cast<std::uint32_t>(index)} << 32;
}

/// Returns inputs for every reduction that only MPI has.
std::vector<std::pair<Call, Inputs>> all_mpi_inputs(int world) {
  std::vector<std::pair<Call, Inputs>> all;
  const Scope scope;
  const Capabilities capabilities{.mpi_interface = true};
  const SupportedCases supported(scope, capabilities, world);
  for (const auto& [type, op] : supported.lenient_choices()) {
    const Call call{.type = type, .op = op, .count = 400, .seed = 7};
    all.emplace_back(call, Inputs(call, 0, {Group::world, world, 0}));
  }
  return all;
}

TEST(MpiValues, FollowTheStandard) {
  const auto reduced = [](Op op, const std::vector<Bits>& values) {
    return reduce_mpi_values(DType::u64, op, values);
  };
  EXPECT_EQ(reduced(Op::land, {2, 4}), 1);
  EXPECT_EQ(reduced(Op::lxor, {2, 4, 0}), 0);
  EXPECT_EQ(reduced(Op::band, {6, 3}), 2);
  EXPECT_EQ(reduced(Op::bxor, {6, 3}), 5);
  EXPECT_EQ(reduced(Op::minloc, {pair_of(1, 0), pair_of(-2, 9), pair_of(-2, 4)}), pair_of(-2, 4));
  EXPECT_EQ(reduced(Op::maxloc, {pair_of(5, 7), pair_of(5, 3), pair_of(-6, 1)}), pair_of(5, 3));
}

TEST(MpiValues, UserOperatorsAssociateAndOnlyOneCommutes) {
  Random random(1);
  for (const Op op : {Op::user_commutative, Op::user_noncommutative}) {
    int commuting = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      const auto draw = [&] {
        return static_cast<std::uint32_t>(random.up_to((1 << user_operand_bits) - 1));
      };
      const std::array v{draw(), draw(), draw()};
      EXPECT_EQ(apply_user_op(op, apply_user_op(op, v[0], v[1]), v[2]),
                apply_user_op(op, v[0], apply_user_op(op, v[1], v[2])));
      commuting += apply_user_op(op, v[0], v[1]) == apply_user_op(op, v[1], v[0]) ? 1 : 0;
    }
    EXPECT_THAT(commuting,
                op == Op::user_commutative ? testing::Matcher<int>(1000) : testing::Lt(20));
  }
}

TEST(MpiValues, ShowTheLossOfAnyRank) {
  for (const int world : {2, 8, 17}) {
    for (const auto& [call, inputs] : all_mpi_inputs(world)) {
      for (int lost = 0; lost < world; ++lost) {
        bool shows = false;
        for (std::size_t index = 0; index < call.count && !shows; ++index) {
          std::vector<Bits> others(inputs.column(index).begin(), inputs.column(index).end());
          const Bits right = reduce_mpi_values(call.type.dtype, call.op, others);
          others.erase(others.begin() + lost);
          shows = reduce_mpi_values(call.type.dtype, call.op, others) != right;
        }
        EXPECT_TRUE(shows) << describe(call, world) << ", rank " << lost;
      }
    }
  }
}

TEST(MpiValues, NeverChangeBecauseSavedCasesHoldTheirSeeds) {
  std::uint64_t digest = 0;
  for (const auto& [call, inputs] : all_mpi_inputs(3)) {
    for (const Bits bits : inputs.all_columns()) digest = Random(digest, bits).next();
    digest = Random(digest, reduce_mpi_values(call.type.dtype, call.op, inputs.column(0))).next();
  }
  EXPECT_EQ(digest, 14722761688651058198U);
}

}  // namespace
}  // namespace lockstep
