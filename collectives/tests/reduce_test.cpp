#include "collectives/reduce.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace lockstep {
namespace {

template <class T>
T reduced(DType dtype, Op op, T left, T right) {
  T result{};
  reduce(dtype, op, std::as_writable_bytes(std::span(&result, 1)),
         std::as_bytes(std::span(&left, 1)), std::as_bytes(std::span(&right, 1)));
  return result;
}

TEST(Reduce, WrapsIntegersAndComparesThemByTheirOwnSign) {
  EXPECT_EQ(reduced<std::uint8_t>(DType::u8, Op::sum, 200, 100), 44);
  EXPECT_EQ(reduced<std::uint16_t>(DType::u16, Op::prod, 65535, 65535), 1);
  EXPECT_EQ(reduced<std::uint64_t>(DType::u64, Op::max, 0, UINT64_MAX), UINT64_MAX);
  EXPECT_EQ(reduced<std::int64_t>(DType::i64, Op::min, -1, 1), -1);
}

TEST(Reduce, GivesMinAndMaxThatDoNotDependOnOperandOrder) {
  for (const bool swapped : {false, true}) {
    EXPECT_TRUE(std::isnan(reduced(DType::f32, Op::max, swapped ? 1 : NAN, swapped ? NAN : 1)));
    EXPECT_TRUE(
        std::signbit(reduced(DType::f64, Op::min, swapped ? 0.0 : -0.0, swapped ? -0.0 : 0.0)));
    EXPECT_FALSE(
        std::signbit(reduced(DType::f64, Op::max, swapped ? 0.0 : -0.0, swapped ? -0.0 : 0.0)));
  }
}

TEST(Reduce, RoundsHalvesToEven) {
  constexpr std::uint16_t one = 0x3c00;
  constexpr std::uint16_t half_a_unit = 0x1000;
  EXPECT_EQ(reduced(DType::f16, Op::sum, one, half_a_unit), one);
  EXPECT_EQ(reduced<std::uint16_t>(DType::f16, Op::sum, one + 1, half_a_unit), one + 2);
}

TEST(Divide, TruncatesIntegersTowardZero) {
  std::vector<std::int8_t> values{-7, 7, -128};
  divide(DType::i8, std::as_writable_bytes(std::span(values)), 2);
  EXPECT_EQ(values, (std::vector<std::int8_t>{-3, 3, -64}));
}

}  // namespace
}  // namespace lockstep
