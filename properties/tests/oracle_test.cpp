#include "properties/oracle/oracle.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "collectives/reduce/reduce.hpp"
#include "collectives/support/random.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

Bytes bytes_of(Bits& bits, DType dtype) {
  return std::as_writable_bytes(std::span(&bits, 1)).first(size_of(dtype));
}

Bits bits_of(DType dtype, double value) {
  Bits bits = 0;
  convert(dtype, bytes_of(bits, dtype), DType::f64, std::as_bytes(std::span(&value, 1)));
  return bits;
}

double double_of(DType dtype, Bits bits) {
  double value = 0;
  convert(DType::f64, std::as_writable_bytes(std::span(&value, 1)), dtype, bytes_of(bits, dtype));
  return value;
}

Match match(DType dtype, Op op, const std::vector<double>& inputs, double got) {
  std::vector<Bits> values;
  values.reserve(inputs.size());
  for (const double input : inputs) values.push_back(bits_of(dtype, input));
  return Expectation::of_reduction(dtype, op, values, false, values.size())
      .match(bits_of(dtype, got));
}

Match match_integer(DType dtype, Op op, const std::vector<Bits>& values, Bits got) {
  return Expectation::of_reduction(dtype, op, values, false, values.size()).match(got);
}

/// Reduces the values along a random tree, with the arithmetic that the built-in targets use.
Bits reduce_in_any_order(DType dtype, Op op, std::vector<Bits> values, Random& random) {
  const auto world = static_cast<int>(values.size());
  while (values.size() > 1) {
    random.shuffle(values);
    reduce(dtype, op, bytes_of(values[0], dtype), bytes_of(values[0], dtype),
           bytes_of(values.back(), dtype));
    values.pop_back();
  }
  if (op == Op::avg) divide(dtype, bytes_of(values[0], dtype), world);
  return values[0];
}

TEST(NumberFormat, ReadsEveryShortFloatAsTheProductDoes) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f8e4m3, DType::f8e5m2}) {
    for (Bits bits = 0; bits <= mask_of(dtype); ++bits) {
      const double ours = FloatFormat(dtype).value(bits);
      ASSERT_TRUE(ours == double_of(dtype, bits) ||
                  (std::isnan(ours) && std::isnan(double_of(dtype, bits))))
          << bits;
    }
  }
  EXPECT_EQ(FloatFormat(DType::f16).largest(), 65504);
  EXPECT_EQ(FloatFormat(DType::f8e4m3).largest(), 448);
  EXPECT_EQ(FloatFormat(DType::f8e4m3).smallest(), 0x1p-9);
  EXPECT_EQ(FloatFormat(DType::f8e5m2).largest(), 57344);
  EXPECT_EQ(FloatFormat(DType::f32).smallest(), 0x1p-149);
}

RC_GTEST_PROP(Oracle, AcceptsEveryOrderOfReduction, (std::uint64_t seed)) {
  Random random(seed);
  const int world = random.one_in(8) ? random.between(9, 300) : random.between(1, 8);
  for (const DType dtype : every<DType>()) {
    for (const Op op : arithmetic_ops()) {
      for (const Family family : plain_families) {
        const Call call{.type = {dtype},
                        .op = op,
                        .count = world > 8 ? 1U : 24U,
                        .family = family,
                        .seed = random.next()};
        const Inputs inputs(call, 0, {Group::world, world, 0});
        for (std::size_t i = 0; i < call.count; ++i) {
          const auto column = inputs.column(i);
          const Bits got = reduce_in_any_order(dtype, op, {column.begin(), column.end()}, random);
          const auto expected =
              Expectation::of_reduction(dtype, op, column, family == Family::exact, column.size());
          if (expected.match(got) == Match::right) continue;
          RC_FAIL(describe(call, world) + ": got " + format_element(dtype, got) + ", expected " +
                  expected.describe());
        }
      }
    }
  }
}

RC_GTEST_PROP(Oracle, RefusesAnExactSumThatLacksAnyRank, (std::uint64_t seed)) {
  Random random(seed);
  const int world = random.between(2, 64);
  for (const DType dtype : every<DType>()) {
    if (info_of(dtype).saturates) continue;  // The next test is for those.
    const Inputs inputs({.type = {dtype}, .seed = seed}, 0, {Group::world, world, 0});
    std::vector<Bits> values(inputs.column(0).begin(), inputs.column(0).end());
    const auto expected = Expectation::of_reduction(dtype, Op::sum, values, true, values.size());
    values.erase(values.begin() + random.between(0, world - 1));
    RC_ASSERT(expected.match(reduce_in_any_order(dtype, Op::sum, values, random)) == Match::wrong);
  }
}

RC_GTEST_PROP(Oracle, MissesEachOfEightRanksInAShortSumOrAverageOfFp8, (std::uint64_t seed)) {
  Random random(seed);
  const DType dtype = random.pick(std::array{DType::f8e4m3, DType::f8e5m2});
  const Op op = random.pick(std::array{Op::sum, Op::avg});
  const Inputs inputs({.type = {dtype}, .op = op, .count = 500, .seed = seed}, 0,
                      {Group::world, 8, 0});
  const std::size_t lost = random.up_to(7);
  bool is_missed = false;
  for (std::size_t i = 0; i < inputs.columns() && !is_missed; ++i) {
    std::vector<Bits> values(inputs.column(i).begin(), inputs.column(i).end());
    const auto expected = Expectation::of_reduction(dtype, op, values, true, 8);
    values[lost] = 0;
    is_missed = expected.match(reduce_in_any_order(dtype, op, values, random)) == Match::wrong;
  }
  RC_ASSERT(is_missed);
}

TEST(Oracle, WantsFp8ToSaturate) {
  const auto sum = [](DType dtype, const std::vector<Bits>& values, Bits got) {
    return Expectation::of_reduction(dtype, Op::sum, values, false, values.size()).match(got);
  };
  EXPECT_EQ(sum(DType::f8e4m3, {0x7e, 0x7e}, 0x7e), Match::right) << "448 + 448";
  EXPECT_EQ(sum(DType::f8e4m3, {0x7e, 0x7e}, 0x7f), Match::wrong) << "NaN";
  EXPECT_EQ(sum(DType::f8e4m3, {0x7e, 0x7e}, 0xfe), Match::wrong) << "-448";
  EXPECT_EQ(sum(DType::f8e4m3, {0x7e, 0x7e, 0xfe}, 0), Match::right) << "the first two saturate";
  EXPECT_EQ(sum(DType::f8e4m3, {0x7f, 0x38}, 0x38), Match::wrong) << "NaN + 1";
  EXPECT_EQ(sum(DType::f8e5m2, {0x7b, 0x7b}, 0x7b), Match::right);
  EXPECT_EQ(sum(DType::f8e5m2, {0x7b, 0x7b}, 0x7c), Match::wrong) << "infinity";
  EXPECT_EQ(sum(DType::f8e5m2, {0x7c, 0x3c}, 0x7b), Match::right) << "infinity + 1";
  EXPECT_EQ(sum(DType::f8e5m2, {0x7c, 0x3c}, 0x3c), Match::wrong);
}

TEST(Oracle, BoundsRoundingByTheSumOfMagnitudes) {
  // Two roundings of sums up to 2e8 allow 2 u 2e8, which is 23.8.
  EXPECT_EQ(match(DType::f32, Op::sum, {1e8, -1e8, 1}, 0), Match::right);
  EXPECT_EQ(match(DType::f32, Op::sum, {1e8, -1e8, 1}, 24), Match::right);
  EXPECT_EQ(match(DType::f32, Op::sum, {1e8, -1e8, 1}, 26), Match::wrong);
  EXPECT_EQ(match(DType::bf16, Op::sum, {256, 1.5}, 258), Match::right);
  EXPECT_EQ(match(DType::bf16, Op::sum, {256, 1.5}, 256), Match::wrong) << "truncation";
}

TEST(Oracle, KnowsSpecialValues) {
  EXPECT_EQ(match(DType::f32, Op::sum, {NAN, 1}, -NAN), Match::right);
  EXPECT_EQ(match(DType::f32, Op::sum, {NAN, 1}, 1), Match::wrong);
  EXPECT_EQ(match(DType::f32, Op::sum, {1, 2}, NAN), Match::wrong);
  EXPECT_EQ(match(DType::f32, Op::sum, {INFINITY, -INFINITY}, 0), Match::wrong);
  EXPECT_EQ(match(DType::f32, Op::prod, {INFINITY, 0}, 0), Match::wrong);
  EXPECT_EQ(match(DType::f32, Op::max, {NAN, 1}, 1), Match::right);
  EXPECT_EQ(match(DType::f32, Op::max, {NAN, 1}, NAN), Match::right);
  EXPECT_EQ(match(DType::f32, Op::max, {-INFINITY, -INFINITY}, -3e38), Match::wrong);
  EXPECT_EQ(match(DType::f16, Op::sum, {65504, 65504, -65504}, INFINITY), Match::right);
  EXPECT_EQ(match(DType::f32, Op::sum, {1e-40, 1e-40}, 0), Match::tolerated);
}

TEST(Oracle, ToleratesOnlyIntegersThatOverflow) {
  EXPECT_EQ(match_integer(DType::u8, Op::sum, {200, 100}, 44), Match::right);
  EXPECT_EQ(match_integer(DType::u8, Op::sum, {200, 100}, 255), Match::tolerated);
  EXPECT_EQ(match_integer(DType::u8, Op::sum, {200, 55}, 254), Match::wrong);
  EXPECT_EQ(match_integer(DType::i8, Op::avg, {0xf9, 0}, 0xfd), Match::right) << "-7 / 2 is -3";
  EXPECT_EQ(match_integer(DType::u64, Op::max, {0, UINT64_MAX}, 0), Match::wrong);
}

TEST(OutputCheck, SeesEveryWrongElementOfALongBuffer) {
  const Call call{.type = {DType::i32}, .count = 20'000};
  const OutputCheck check(call, 0, {Group::world, 1, 0});
  std::vector<std::int32_t> output(call.count);
  const Bytes bytes = std::as_writable_bytes(std::span(output));
  check.inputs().fill(0, bytes);
  const OutputCheck::Result right = check.check(bytes);
  EXPECT_EQ(right.wrong.count, 0);

  ++output[12'345];
  EXPECT_EQ(check.check(bytes).wrong.samples.at(0).element, 12'345);
  EXPECT_NE(check.check(bytes).digest, right.digest);
  std::fill(output.begin() + 5000, output.begin() + 19'000, 0);
  EXPECT_EQ(check.check(bytes).wrong.count, 14'000);
  EXPECT_EQ(check.check(bytes).wrong.last, 18'999);
}

std::uint64_t digest_of_inputs(DType first, DType last) {
  std::uint64_t digest = 0;
  for (const DType dtype : every<DType>()) {
    if (dtype < first || dtype > last) continue;
    for (const Op op : arithmetic_ops()) {
      for (const Family family : plain_families) {
        const Call call{.type = {dtype},
                        .op = op,
                        .count = 2000,
                        .family = family,
                        .seed = 7,
                        .first_column = 3};
        const Inputs inputs(call, 2, {Group::halves, 7, 3});
        for (std::size_t i = 0; i < call.count; ++i)
          digest = Random(digest, inputs.column(i)[i % 3]).next();
      }
    }
  }
  return digest;
}

// Saved cases hold seeds, not values. If this changes, they no longer replay what failed.
TEST(Inputs, NeverChange) {
  EXPECT_EQ(digest_of_inputs(DType::i8, DType::f64), 2845981919778505600U);
  EXPECT_EQ(digest_of_inputs(DType::f8e4m3, DType::f8e5m2), 17212489798915570791U);
}

TEST(Oracle, AMulsumDoublesTheOddRanksInEveryType) {
  for (const DType dtype : every<DType>()) {
    const auto number = [&](int value) {
      return is_float(dtype) ? bits_of(dtype, value) : static_cast<Bits>(value);
    };
    const std::vector inputs{number(1), number(2), number(2), number(0)};
    const Expectation expected = Expectation::of_reduction(dtype, Op::mulsum, inputs, true, 4);
    EXPECT_EQ(expected.match(number(7)), Match::right) << name_of(dtype);
    EXPECT_EQ(expected.match(number(5)), Match::wrong) << name_of(dtype);
  }
}

}  // namespace
}  // namespace lockstep
