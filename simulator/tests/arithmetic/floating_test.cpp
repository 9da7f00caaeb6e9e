// The simulator rounds f32 results in software, so the host's hardware is an independent judge of
// them. The narrower formats are judged by searching a table of all their values.

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <functional>
#include <tuple>

#include "simulator/tests/arithmetic/instruction.hpp"

namespace lockstep::sim {
namespace {

const std::pair<std::string, int> roundings[] = {
    {".rn", FE_TONEAREST}, {".rz", FE_TOWARDZERO}, {".rm", FE_DOWNWARD}, {".rp", FE_UPWARD}};

float f32_of(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
double f64_of(Bits bits) { return std::bit_cast<double>(bits); }
Bits bits_of(float x) { return std::isnan(x) ? 0x7fffffff : std::bit_cast<std::uint32_t>(x); }
Bits bits_of(double x) { return std::bit_cast<Bits>(x); }
float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? x * 0 : x; }

/// Tests are not optimised, so the computation stays between the two changes of mode.
template <class Compute>
auto rounding_in(int mode, Compute compute) {
  std::fesetround(mode);
  const auto result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

template <class Float>
Float on_host(std::string_view name, Float a, Float b, Float c) {
  if (name == "add") return a + b;
  if (name == "sub") return a - b;
  if (name == "mul") return a * b;
  if (name == "div") return a / b;
  if (name == "rcp") return 1 / a;
  return name == "sqrt" ? std::sqrt(a) : std::fma(a, b, c);
}

TEST(Floats, F32AndF64MatchTheHostInEveryRounding) {
  for (const std::string name : {"add", "sub", "mul", "fma", "div", "rcp", "sqrt"}) {
    for (const auto& rounding : roundings) {
      const auto host = [&](auto a, auto b, auto c) {
        return rounding_in(rounding.second, [&] { return on_host(name, a, b, c); });
      };
      OneLane plain(name + rounding.first + ".f32", 32, 32);
      OneLane ftz(name + rounding.first + ".ftz.f32", 32, 32);
      for_each_triple(float_samples(32, 23), [&](Bits a, Bits b, Bits c) {
        const float x = f32_of(a), y = f32_of(b), z = f32_of(c);
        plain.expect(bits_of(host(x, y, z)), a, b, c);
        ftz.expect(bits_of(flushed(host(flushed(x), flushed(y), flushed(z)))), a, b, c);
      });
      OneLane wide(name + rounding.first + ".f64", 64, 64);
      for_each_triple(float_samples(64, 52), [&](Bits a, Bits b, Bits c) {
        const double expected = host(f64_of(a), f64_of(b), f64_of(c));
        if (!std::isnan(expected)) return wide.expect(bits_of(expected), a, b, c);
        EXPECT_TRUE(std::isnan(f64_of(wide(a, b, c)))) << name;
      });
    }
  }
}

TEST(Floats, ConversionsMatchTheHostInEveryRounding) {
  for (const auto& [name, mode] : roundings) {
    OneLane narrow("cvt" + name + ".f32.f64", 64, 64), whole("cvt" + name + "i.f32.f32", 64, 32);
    OneLane to_s32("cvt" + name + "i.s32.f32", 32, 32), to_u64("cvt" + name + "i.u64.f64", 64, 64);
    OneLane from_s32("cvt" + name + ".f32.s32", 64, 32),
        from_u64("cvt" + name + ".f32.u64", 64, 64);
    OneLane from_s64("cvt" + name + ".f64.s64", 64, 64);
    for_each_triple(float_samples(32, 23), [&, mode = mode](Bits a, Bits b, Bits) {
      const double x = double{f32_of(a)} + f32_of(b);
      if (std::isnan(x)) return;
      const auto single = static_cast<float>(x);
      const auto nearby = [&](long double y) {
        return rounding_in(mode, [&] { return std::nearbyint(y); });
      };
      narrow.expect(bits_of(rounding_in(mode, [&] { return static_cast<float>(x); })), bits_of(x));
      whole.expect(bits_of(static_cast<float>(nearby(single))), bits_of(single));
      to_s32.expect(
          static_cast<Bits>(std::llround(std::clamp(nearby(single), -0x1p31L, 0x1p31L - 1))),
          bits_of(single));
      to_u64.expect(static_cast<Bits>(std::clamp(nearby(x), 0.0L, 0x1p64L - 1)), bits_of(x));
    });
    for (const Bits a : integer_samples(64)) {
      const auto converted = [&, mode = mode](auto to, long double from) {
        return bits_of(rounding_in(mode, [&] { return static_cast<decltype(to)>(from); }));
      };
      from_s32.expect(converted(0.0F, static_cast<std::int32_t>(a)), a & mask_of(32));
      from_u64.expect(converted(0.0F, a), a);
      from_s64.expect(converted(0.0, static_cast<std::int64_t>(a)), a);
    }
  }
}

/// A format of 8 or 16 bits. Its table has the magnitudes in order, up to the one that overflows.
struct ShortFormat {
  std::string name;
  int width;
  int fraction_width;
  std::vector<double> table{};

  ShortFormat(std::string type, int bits, int fraction_bits)
      : name(std::move(type)), width(bits), fraction_width(fraction_bits) {
    const Bits last = name == "e4m3" ? 0x7f : sign() - (Bits{1} << fraction_width);
    const int bias = (1 << (width - fraction_width - 2)) - 1;
    for (Bits code = 0; code <= last; ++code) {
      const auto exponent = static_cast<int>(code >> fraction_width);
      const double fraction =
          std::ldexp(static_cast<double>(code & mask_of(fraction_width)), -fraction_width);
      table.push_back(std::ldexp(fraction + (exponent > 0), std::max(exponent, 1) - bias));
    }
  }

  Bits sign() const { return Bits{1} << (width - 1); }
  Bits overflow() const { return table.size() - 1; }

  double value(Bits code) const {
    const Bits size = code & (sign() - 1);
    if (size > overflow() || size == sign() - 1) return NAN;
    return (size == overflow() ? HUGE_VAL : table[size]) * ((code & sign()) != 0 ? -1 : 1);
  }

  /// Rounds the exact sum of two doubles. The second matters only if their sum lands on a tie.
  Bits code(double x, int mode = FE_TONEAREST, double added = -0.0) const {
    const double sum = x + added, size = std::abs(sum);
    if (std::isnan(sum)) return sign() - 1;
    const Bits negative = std::signbit(sum) ? sign() : 0;
    if (std::isinf(sum)) return negative | overflow();
    const auto below = static_cast<Bits>(std::upper_bound(table.begin(), table.end() - 1, size) -
                                         table.begin() - 1);
    bool up = size > table[below] && mode == (negative != 0 ? FE_DOWNWARD : FE_UPWARD);
    if (mode == FE_TONEAREST) {
      const double tie = (table[below] + table[below + 1]) / 2;
      const double lost = std::abs(x) > std::abs(added) ? x - sum + added : added - sum + x;
      up = size != tie ? size > tie : lost != 0 ? (lost < 0) == (sum < 0) : below % 2 == 1;
    }
    return negative | (below + Bits{up});
  }

  /// Returns each tie between neighbours, with the floats on either side of it.
  std::vector<float> ties(std::size_t step) const {
    std::vector<float> near;
    for (std::size_t i = 0; i < overflow(); i += step) {
      const auto tie = static_cast<float>((table[i] + table[i + 1]) / 2);
      near.insert(near.end(),
                  {tie, -tie, std::nextafter(tie, 0.0F), std::nextafter(tie, HUGE_VALF)});
    }
    for (const Bits bits : float_samples(32, 23)) near.push_back(f32_of(bits));
    return near;
  }
};

TEST(Floats, HalvesAreRoundedOnce) {
  for (const ShortFormat& half : {ShortFormat("f16", 16, 10), ShortFormat("bf16", 16, 7)}) {
    OneLane add("add." + half.name, 16, 16), sub("sub." + half.name, 16, 16);
    OneLane mul("mul." + half.name, 16, 16), fma("fma.rn." + half.name + "x2", 32, 32);
    OneLane relu("fma.rn.relu." + half.name, 16, 16);
    const auto check = [&](Bits a, Bits b, Bits c) {
      const double x = half.value(a), y = half.value(b), z = half.value(c);
      add.expect(half.code(x, FE_TONEAREST, y), a, b);
      sub.expect(half.code(x, FE_TONEAREST, -y), a, b);
      mul.expect(half.code(x * y), a, b);
      const Bits fused = half.code(x * y, FE_TONEAREST, z);
      fma.expect(fused << 16 | half.code(y * z, FE_TONEAREST, x), a << 16 | b, b << 16 | c,
                 c << 16 | a);
      relu.expect(fused >= half.sign() ? 0 : fused, a, b, c);
    };
    for_each_triple(float_samples(16, half.fraction_width), check);
    std::mt19937_64 random(1);
    for (Bits a = 0; a <= 0xffff; ++a) check(a, random() & 0xffff, random() & 0xffff);
  }
}

TEST(Floats, EveryHalfWidensExactlyAndTiesNarrowRightly) {
  for (const ShortFormat& half : {ShortFormat("f16", 16, 10), ShortFormat("bf16", 16, 7)}) {
    OneLane widen("cvt.f32." + half.name, 64, 16), to_f64("cvt.f64." + half.name, 64, 16);
    for (Bits a = 0; a <= 0xffff; ++a) {
      if (std::isnan(half.value(a))) {
        ASSERT_TRUE(std::isnan(f32_of(widen(a))) && std::isnan(f64_of(to_f64(a))));
        continue;
      }
      widen.expect(bits_of(static_cast<float>(half.value(a))), a);
      to_f64.expect(bits_of(half.value(a)), a);
    }
    for (const auto& [name, mode] : roundings) {
      OneLane narrow("cvt" + name + "." + half.name + ".f32", 64, 32);
      OneLane from_f64("cvt" + name + "." + half.name + ".f64", 64, 64);
      for (const float x : half.ties(mode == FE_TONEAREST ? 1 : 7)) {
        narrow.expect(half.code(x, mode), bits_of(x));
        from_f64.expect(half.code(x * (1 + 0x1p-50), mode), bits_of(x * (1 + 0x1p-50)));
      }
    }
  }
}

TEST(Floats, EveryFp8ConvertsBothWaysAndSaturates) {
  const ShortFormat half("f16", 16, 10);
  for (const ShortFormat& fp8 : {ShortFormat("e4m3", 8, 3), ShortFormat("e5m2", 8, 2)}) {
    const auto saturated = [&](double x) {
      const double largest = fp8.value(fp8.overflow() - 1);
      return fp8.code(std::isnan(x) ? x : std::clamp(x, -largest, largest));
    };
    OneLane widen("cvt.rn.f16x2." + fp8.name + "x2", 64, 16);
    OneLane from_f16("cvt.rn.satfinite." + fp8.name + "x2.f16x2", 64, 32);
    OneLane from_f32("cvt.rn.satfinite." + fp8.name + "x2.f32", 64, 32);
    for (Bits a = 0; a <= 0xff; ++a) widen.expect(half.code(fp8.value(a)) << 16, a << 8);
    for (Bits a = 0; a <= 0xffff; ++a) from_f16.expect(saturated(half.value(a)) << 8, a << 16);
    for (const float x : fp8.ties(1)) {
      from_f32.expect(saturated(x) << 8 | saturated(-x), bits_of(x), bits_of(-x));
    }
  }
}

TEST(Floats, ComparisonsMatchTheHosts) {
  const ShortFormat f16("f16", 16, 10), bf16("bf16", 16, 7);
  using Decode = std::function<double(Bits)>;
  for (const auto& [type, width, fraction_width, decode] :
       {std::tuple<std::string, int, int, Decode>{".f32", 32, 23, f32_of},
        {".ftz.f32", 32, 23, [](Bits a) { return flushed(f32_of(a)); }},
        {".f64", 64, 52, f64_of},
        {".f16", 16, 10, [&](Bits a) { return f16.value(a); }},
        {".bf16", 16, 7, [&](Bits a) { return bf16.value(a); }}}) {
    std::vector<OneLane> ops;
    for (const char* name : {"lt", "le", "gt", "ge", "eq", "ne", "num", "ltu", "leu", "gtu", "geu",
                             "equ", "neu", "nan"}) {
      ops.emplace_back(std::string("setp.") + name + type, 1, width);
    }
    OneLane least("min" + type, width, width), most("max" + type, width, width);
    for_each_triple(
        float_samples(width, fraction_width), [&, &decode = decode](Bits a, Bits b, Bits) {
          const double x = decode(a), y = decode(b);
          const bool unordered = std::isunordered(x, y);
          const bool holds[] = {(x < y), x <= y, (x > y), x >= y, x == y, std::islessgreater(x, y)};
          for (std::size_t i = 0; i < 6; ++i) {
            ops[i].expect(holds[i], a, b);
            ops[i + 7].expect(holds[i] || unordered, a, b);
          }
          ops[6].expect(!unordered, a, b);
          ops[13].expect(unordered, a, b);
          if (std::isnan(x) && std::isnan(y)) return;
          EXPECT_EQ(decode(least(a, b)), std::isnan(x) || y < x ? y : x);
          EXPECT_EQ(decode(most(a, b)), std::isnan(x) || y > x ? y : x);
        });
  }
}

TEST(Floats, TheSpecialCasesGiveWhatTheManualSays) {
  constexpr Bits one = 0x3f800000, two = 0x40000000, minus = 0x80000000, infinity = 0x7f800000;
  constexpr Bits nan = 0x7fffffff, other_nan = 0xff812345;
  const struct {
    const char* spelling;
    Bits expected, a, b = 0, c = 0;
  } cases[] = {
      {"min.f32", minus, 0, minus},
      {"max.f32", 0, minus, 0},
      {"max.NaN.f32", nan, one, other_nan},
      {"max.xorsign.abs.f32", two | minus, one | minus, two},
      {"min.f16x2", 0x3c008000, 0x7e000000, 0x3c008000},
      {"add.sat.f32", one, one, two},
      {"add.sat.f32", 0, other_nan, two},
      {"mul.sat.f16x2", 0x3c000000, 0x4000c000, 0x40004000},
      {"add.ftz.f16x2", 0x04008000, 0x04008001, 0x03ff8001},
      // The product is a tie, which a float would not see the tiny addend break.
      {"fma.rn.bf16x2", 0x3fc13fc2, 0x3fc03fc0, 0x3f813f81, 0x80010001},
      {"neg.f32", minus, 0},
      {"neg.ftz.f32", minus, 1},
      {"abs.bf16x2", 0x3f800001, 0xbf808001},
      {"copysign.f32", two | minus, minus, two},
      {"set.lt.f16x2.f16x2", 0x3c000000, 0x00004000, 0x3c003c00},
      {"set.geu.u32.bf16x2", 0xffff0000, 0x7fff0000, 0x3f803f80},
      {"slct.ftz.b32.f32", 5, 5, 6, minus | 1},
      {"slct.b32.f32", 6, 5, 6, minus | 1},
      {"slct.b32.f32", 6, 5, 6, nan},
      {"testp.normal.f32", 1, minus},
      {"testp.subnormal.f32", 1, 1},
      {"testp.finite.f32", 0, infinity},
      {"testp.infinite.f32", 0, nan},
      {"testp.number.f32", 1, infinity},
      {"testp.notanumber.f32", 1, other_nan},
      {"cvt.rzi.s32.f32", 0, other_nan},
      {"cvt.rpi.ftz.s32.f32", 0, 1},
      {"cvt.rzi.s8.f32", 0xffffff80, infinity | minus},
      {"cvt.rn.f16x2.f32", 0x3c004000, one, two},
      {"cvt.rn.relu.bf16x2.f32", 0x00007fff, one | minus, other_nan},
      {"cvt.rn.satfinite.f16.f32", 0xfbff, infinity | minus},
      {"cvt.rna.tf32.f32", one + 0x2000, one + 0x1000},
      {"cvt.rn.tf32.f32", one, one + 0x1000},
      {"div.approx.f32", minus, two | minus, 0x7f000000},
      {"div.approx.f32", nan, infinity, 0x7f000000},
      {"div.full.f32", 0x00800000, two, 0x7f000000},
      {"rcp.approx.ftz.f32", infinity, 1},
      {"rsqrt.approx.f32", 0x3f000000, 0x40800000},
      {"sqrt.approx.f32", two, 0x40800000},
      {"lg2.approx.f32", 0x40400000, 0x41000000},
      {"ex2.approx.f32", 0x41000000, 0x40400000},
      {"ex2.approx.f16x2", 0x40000000, 0x3c00fc00},
      {"sin.approx.f32", 0x3f576aa4, one},
      {"cos.approx.f32", 0x3f0a5140, one},
      {"tanh.approx.f32", 0x3f42f7d6, one},
  };
  for (const auto& x : cases) OneLane(x.spelling, 32, 32).expect(x.expected, x.a, x.b, x.c);
  OneLane("cvt.rzi.s64.f32", 64, 32).expect(Bits{1} << 63, nan);
  OneLane("cvt.rzi.u32.f64", 64, 64).expect(minus, ~Bits{0});
  OneLane("cvt.rn.f32.f64", 64, 64).expect(0xffc091a2, 0xfff0123456789abc);
  OneLane("rcp.approx.ftz.f64", 64, 64).expect(0x3fd5555500000000, 0x40080000ffffffff);
  OneLane("rsqrt.approx.ftz.f64", 64, 64).expect(nan << 32, bits_of(-1.0));
}

}  // namespace
}  // namespace lockstep::sim
