#include "collectives/reduce/reduce.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include <Eigen/Core>

#include <lockstep/detail/arithmetic.hpp>

#include "collectives/reduce/vector_reduce.hpp"
#include "collectives/support/random.hpp"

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

template <class Ours, class Theirs>
void expect_conversions_like_eigens() {
  for (std::uint32_t bits = 0; bits < 1 << 16; ++bits) {
    const auto narrowed = static_cast<std::uint16_t>(bits);
    const float value = widen(Ours{narrowed});
    const auto wanted = static_cast<float>(Eigen::numext::bit_cast<Theirs>(narrowed));
    ASSERT_EQ(std::isnan(value), std::isnan(wanted)) << bits;
    if (std::isnan(value)) continue;
    ASSERT_EQ(same_bits<std::uint32_t>(value), same_bits<std::uint32_t>(wanted));
    // Each side of the point halfway to the next value, and that point.
    const float next = widen(Ours{static_cast<std::uint16_t>(bits + 1)});
    const float half = std::isfinite(next) ? value / 2 + next / 2 : value * (1 + 0x1p-12F);
    for (const float near :
         {value, half, std::nextafter(half, value), std::nextafter(half, 2 * half)})
      ASSERT_EQ(narrow<Ours>(near).bits, Eigen::numext::bit_cast<std::uint16_t>(Theirs(near)))
          << near;
  }
}

TEST(Arithmetic, ShortFloatsConvertAsInEigen) {
  expect_conversions_like_eigens<Half, Eigen::half>();
  expect_conversions_like_eigens<BFloat16, Eigen::bfloat16>();
}

template <class T>
void expect_nearest_or_saturated(float largest) {
  for (std::uint8_t bits = 0; bits < T::largest; ++bits) {
    const float value = widen(T{bits});
    const float next = widen(T{static_cast<std::uint8_t>(bits + 1)});
    const float half = (value + next) / 2;
    ASSERT_LT(value, next);
    ASSERT_EQ(narrow<T>(std::nextafter(half, value)).bits, bits);
    ASSERT_EQ(narrow<T>(half).bits, bits + bits % 2) << "a tie goes to the even neighbour";
    ASSERT_EQ(narrow<T>(-std::nextafter(half, next)).bits, 0x80 + bits + 1);
  }
  for (const float large : {largest, largest * 1.2F, 3e38F, INFINITY}) {
    EXPECT_EQ(widen(narrow<T>(large)), largest);
    EXPECT_EQ(widen(narrow<T>(-large)), -largest);
  }
  EXPECT_TRUE(std::isnan(widen(narrow<T>(NAN))));
}

TEST(Arithmetic, Fp8RoundsToNearestAndSaturates) {
  expect_nearest_or_saturated<Float8E4M3>(448);
  expect_nearest_or_saturated<Float8E5M2>(57344);
  EXPECT_EQ(widen(Float8E4M3{0x38}), 1);
  EXPECT_EQ(widen(Float8E5M2{0x3c}), 1);
}

TEST(VectorReduce, VectorsAndStreamingGiveTheBitsOfSingleElements) {
  Random random(1);
  std::vector<std::uint64_t> data(3 * 400);
  for (std::uint64_t& word : data) word = random.one_in(4) ? random.next() << 63 : random.next();
  for (const DType dtype : every<DType>()) {
    for (const Op op : arithmetic_ops()) {
      const std::size_t size = size_of(dtype);
      const std::size_t count = 3192 / size;
      const int divisor = op == Op::avg ? 3 : 1;
      const auto operands = [&](std::size_t at) {
        const auto* first = reinterpret_cast<const std::byte*>(data.data()) + at * size;
        return std::array{first, first + 3200, first + 6400};
      };
      std::vector<std::byte> whole((count + 1) * size);
      reduce_function_for(dtype, op)({std::array{&whole[size]}, operands(0), count, divisor, true});
      visit_type(dtype, [&]<class T>(T single) {
        for (std::size_t i = 0; i < count; ++i) {
          reduce_function_for(dtype, op)(
              {std::array{reinterpret_cast<std::byte*>(&single)}, operands(i), 1, divisor});
          const T got = reinterpret_cast<const T*>(whole.data())[i + 1];
          if (std::isnan(widen(got)) && std::isnan(widen(single))) continue;
          ASSERT_EQ(std::memcmp(&whole[(i + 1) * size], &single, size), 0)
              << name_of(dtype) << " " << name_of(op) << " " << i;
        }
      });
    }
  }
}

}  // namespace
}  // namespace lockstep
