#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "collectives/reduce/reduce.hpp"
#include "collectives/support/random.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

using Numbers = std::vector<double>;

std::vector<Family> lossy_families() {
  std::vector<Family> families = every<Family>();
  std::erase_if(families, [](Family family) { return contains(plain_families, family); });
  return families;
}

/// A codec that uses all the freedom that the bound gives it: its blocks start anywhere, and it
/// rounds every value in the direction that it is told.
struct SloppyCodec {
  Lossy lossy;
  std::size_t first_block_cut;
  double (*round)(double);

  double rounded(double value, double largest) const {
    const auto type = lossy.float_type();
    if (!type) {
      const double levels = lossy.levels();
      return largest == 0
                 ? 0
                 : std::clamp(round(value / largest * levels), -levels, levels) * largest / levels;
    }
    const FloatFormat wire(*type);
    const double scale = lossy.has_scale() && largest > 0 ? largest / wire.largest() : 1;
    if (!std::isfinite(value / scale) || value == 0) return value / scale;
    const double step =
        std::max(wire.smallest(), std::ldexp(2 * wire.unit_roundoff(), std::ilogb(value / scale)));
    return std::clamp(round(value / scale / step) * step, -wire.largest(), wire.largest()) * scale;
  }

  void send(Numbers& values) const {
    const std::size_t block = lossy.block > 0 ? lossy.block : values.size();
    for (std::size_t first = 0; first < values.size();) {
      const std::size_t end =
          std::min(values.size(), first + block - (first == 0 ? first_block_cut : 0));
      double largest = 0;
      for (std::size_t i = first; i < end; ++i)
        largest = std::isnan(values[i]) ? values[i] : std::max(largest, std::abs(values[i]));
      for (; first < end; ++first) values[first] = rounded(values[first], largest);
    }
  }
};

/// Sums the call's inputs along a ring that leaves out the rank `lost`, and checks the result.
OutputCheck::Result check_ring(const Call& call, int world, const SloppyCodec& codec,
                               int lost = -1) {
  const OutputCheck check(call, 0, {Group::world, world, 0});
  const FloatFormat format(call.type.dtype);
  Numbers sum(call.count);
  for (int rank = 0; rank < world; ++rank) {
    for (std::size_t i = 0; i < sum.size() && rank != lost; ++i)
      sum[i] += format.value(check.inputs().column(i)[static_cast<std::size_t>(rank)]);
    codec.send(sum);
  }
  for (double& value : sum) value /= call.op == Op::avg ? world : 1;
  std::vector<std::byte> output(call.bytes(world));
  convert(call.type.dtype, output, DType::f64, std::as_bytes(std::span(sum)));
  return check.check(output);
}

RC_GTEST_PROP(LossyBound, AcceptsAnyRoundingInBlocksThatStartAnywhere, (std::uint64_t seed)) {
  Random random(seed);
  const std::array<double (*)(double), 4> directions{
      [](double x) { return std::ceil(x); }, [](double x) { return std::floor(x); },
      [](double x) { return std::trunc(x); },
      [](double x) { return x < 0 ? std::floor(x) : std::ceil(x); }};
  const Lossy lossy{random.pick(every<WireFormat>()),
                    random.pick(std::array<std::size_t, 4>{0, 1, 7, 32})};
  const SloppyCodec codec{lossy, lossy.block > 0 ? random.up_to(lossy.block - 1) : 0,
                          random.pick(directions)};
  const int world = random.between(1, 9);
  for (const Family family : lossy_families()) {
    const Call call{.type = {random.pick(
                        std::array{DType::f32, DType::f32, DType::f64, DType::f16, DType::bf16})},
                    .op = random.pick(std::array{Op::sum, Op::avg}),
                    .count = 1 + random.up_to(random.one_in(20) ? 4000 : 200),
                    .family = family,
                    .seed = random.next(),
                    .lossy = lossy};
    if (!call.is_lossy()) continue;
    if (check_ring(call, world, codec).wrong.count > 0) RC_FAIL(describe(call, world));
  }
}

TEST(LossyBound, MissesEachOfEightRanksInEveryFormat) {
  for (const WireFormat format : every<WireFormat>()) {
    for (const std::size_t block : {0U, 32U}) {
      const SloppyCodec codec{{format, block}, 0, [](double x) { return std::nearbyint(x); }};
      for (int lost = 0; lost < 8; ++lost) {
        bool is_missed = false;
        // One call for each rank's turn to dominate.
        for (std::uint64_t seed = 0; seed < 8 && !is_missed; ++seed) {
          const Call call{.count = 700, .family = Family::lone, .seed = seed, .lossy = codec.lossy};
          is_missed = check_ring(call, 8, codec, lost).wrong.count > 0;
        }
        EXPECT_TRUE(is_missed) << describe(codec.lossy) << ", rank " << lost;
      }
    }
  }
}

TEST(LossyBound, GivesTheFiguresOfTheManual) {
  const auto allowed_error = [](const Lossy& lossy, int world) {
    const LossyRange range = LossyBound(lossy, DType::f64, world).range(Numbers{3, -1}, {10}, 1);
    return range.high - range.ideal;
  };
  EXPECT_NEAR(allowed_error({WireFormat::int8, 32}, 4), 4 * 10 / 127.0, 0.01);
  EXPECT_NEAR(allowed_error({WireFormat::int8, 32, 2}, 8), 2 * 10 / 127.0, 0.005);
  EXPECT_NEAR(allowed_error({WireFormat::int4, 32}, 2), 2 * 10 / 7.0, 0.02);
  EXPECT_NEAR(allowed_error({WireFormat::bf16}, 2), 2 * 4 / 128.0, 0.0005);
}

TEST(Neighbourhoods, ReachOneBlockToEitherSide) {
  // Two ranks, with a column for each element.
  const Numbers columns{-4, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0};
  const auto magnitudes = [&](const Lossy& lossy, bool repeats) {
    Numbers all;
    for (const Neighbourhood& around : neighbourhoods(lossy, columns, 2, repeats))
      all.push_back(around.has_one_value ? -around.magnitude : around.magnitude);
    return all;
  };
  // A minus marks a neighbourhood with just one value.
  EXPECT_EQ(magnitudes({WireFormat::int8, 1}, false), (Numbers{5, 5, -1, 0, -2, -2, -2}));
  EXPECT_EQ(magnitudes({WireFormat::int8, 1}, true), (Numbers{5, 5, -1, 0, -2, -2, 6}));
  EXPECT_EQ(magnitudes({WireFormat::int8}, false), Numbers(7, 6));
  EXPECT_EQ(magnitudes({WireFormat::bf16}, true), (Numbers{-4, -1, 0, 0, 0, -2, 0}));
}

TEST(OutputCheck, SeesOneWrongElementLateInALongCompressedBuffer) {
  const Call call{
      .count = 20'000, .family = Family::positive, .lossy = Lossy{WireFormat::int8, 32}};
  const OutputCheck check(call, 0, {Group::world, 1, 0});
  std::vector<float> output(call.count);
  const Bytes bytes = std::as_writable_bytes(std::span(output));
  check.inputs().fill(0, bytes);
  output[15'000] *= 1.01F;
  EXPECT_EQ(check.check(bytes).wrong.count, 0);
  EXPECT_GT(check.check(bytes).errors.worst_share, 0.25);
  for (const float wrong : {output[19'999] * 1.05F, NAN}) {
    output[19'999] = wrong;
    EXPECT_EQ(check.check(bytes).wrong.samples.at(0).element, 19'999);
  }
}

TEST(ErrorSums, GiveTheTextbookFiguresOfTruncation) {
  ErrorSums errors;
  for (int i = -100'000; i < 100'000; ++i) {
    const double value = (i + 0.5) / 1000;
    errors.add(std::trunc(value), value, value - 2, value + 2, 1);
  }
  EXPECT_NEAR(*errors.snr_db(), 40, 0.01);
  EXPECT_NEAR(errors.bias(), 0, 1e-6);
  EXPECT_NEAR(errors.bias_toward_zero(), std::sqrt(0.75), 1e-3);
  EXPECT_NEAR(errors.worst_share, 0.5, 1e-3);
}

// Saved cases hold seeds, not values. If this changes, they no longer replay what failed.
TEST(LossyInputs, NeverChange) {
  std::uint64_t digest = 0;
  for (const char* format : {"bf16", "f16", "f8e4m3", "f8e5m2:16", "int8", "int8:128", "int4:32"}) {
    for (const DType dtype : {DType::f64, DType::f32, DType::f16}) {
      for (const Family family : lossy_families()) {
        const Call call{.type = {dtype},
                        .count = 3000,
                        .family = family,
                        .seed = digest,
                        .first_column = 3,
                        .lossy = parse_lossy(format)};
        if (!call.is_lossy()) continue;
        const Inputs inputs(call, 2, {Group::halves, 7, 3});
        for (std::size_t i = 0; i < call.count; ++i)
          digest = Random(digest, inputs.column(i)[i % 3]).next();
      }
    }
  }
  EXPECT_EQ(digest, 3372463407922668125U);
}

TEST(LossyOverflow, IsAWarningOnlyWhereDividingFirstWouldAvoidIt) {
  const auto infinity_for = [](const Numbers& values, std::size_t divisor) {
    const LossyBound bound({WireFormat::f16}, DType::f32, 2);
    const LossyRange range =
        bound.range(values, {std::abs(values[0]) + std::abs(values[1])}, divisor);
    return Expectation::of_compressed(DType::f32, range)
        .match(FloatFormat(DType::f32).exponent_mask());
  };
  EXPECT_EQ(infinity_for({70'000, 0}, 2), Match::tolerated);
  EXPECT_EQ(infinity_for({70'000, 0}, 1), Match::right);
  EXPECT_EQ(infinity_for({140'000, 0}, 2), Match::right);
  EXPECT_EQ(infinity_for({60'000, 0}, 2), Match::wrong);
}

}  // namespace
}  // namespace lockstep
