#include <algorithm>
#include <span>

#include "simulator/tests/arithmetic/instruction.hpp"

namespace lockstep::sim {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;

struct IntegerType {
  int width;
  bool is_signed;

  std::string name() const { return (is_signed ? ".s" : ".u") + std::to_string(width); }
  Int128 lowest() const { return is_signed ? -(Int128{1} << (width - 1)) : 0; }
  Int128 highest() const { return lowest() + mask_of(width); }
  Int128 value(Bits bits) const { return bits > highest() ? bits - (Int128{1} << width) : bits; }
};

constexpr IntegerType integer_types[] = {{16, false}, {16, true},  {32, false},
                                         {32, true},  {64, false}, {64, true}};

using Whole = Int128 (*)(Int128 a, Int128 b, Int128 c, int width);

Int128 wrapped_product(Int128 a, Int128 b) {
  return static_cast<Int128>(static_cast<Unsigned128>(a) * static_cast<Unsigned128>(b));
}

#define WHOLE(formula)                                                                \
  []([[maybe_unused]] Int128 a, [[maybe_unused]] Int128 b, [[maybe_unused]] Int128 c, \
     [[maybe_unused]] int width) -> Int128 { return formula; }

void expect_whole(const std::string& spelling, IntegerType type, int result_width, Whole formula) {
  OneLane op(spelling, result_width, type.width);
  for_each_triple(integer_samples(type.width), [&](Bits a, Bits b, Bits c) {
    const Int128 expected = formula(type.value(a), type.value(b), type.value(c), type.width);
    op.expect(static_cast<Bits>(expected), a, b, c);
  });
}

TEST(Integers, ArithmeticMatchesTheHostsWiderIntegers) {
  const std::pair<std::string, Whole> formulas[] = {
      {"add", WHOLE(a + b)},
      {"sub", WHOLE(a - b)},
      {"mul.lo", WHOLE(wrapped_product(a, b))},
      {"mul.hi", WHOLE(wrapped_product(a, b) >> width)},
      {"mad.lo", WHOLE((wrapped_product(a, b) & ~Bits{0}) + c)},
      {"mad.hi", WHOLE((wrapped_product(a, b) >> width) + c)},
      {"div", WHOLE(b == 0 ? -1 : a / b)},
      {"rem", WHOLE(b == 0 ? -1 : a % b)},
      {"min", WHOLE(std::min(a, b))},
      {"max", WHOLE(std::max(a, b))},
      {"sad", WHOLE(std::max(a, b) - std::min(a, b) + c)}};
  for (const IntegerType type : integer_types) {
    for (const auto& [name, formula] : formulas) {
      expect_whole(name + type.name(), type, type.width, formula);
    }
    if (type.width < 64) expect_whole("mul.wide" + type.name(), type, 2 * type.width, WHOLE(a * b));
    if (!type.is_signed) continue;
    expect_whole("neg" + type.name(), type, type.width, WHOLE(-a));
    expect_whole("abs" + type.name(), type, type.width, WHOLE(std::max(a, -a)));
  }
}

TEST(Integers, ComparisonsMatchTheHosts) {
  const std::pair<std::string, Whole> formulas[] = {{".lt", WHOLE(a < b)},  {".le", WHOLE(a <= b)},
                                                    {".gt", WHOLE(a > b)},  {".ge", WHOLE(a >= b)},
                                                    {".eq", WHOLE(a == b)}, {".ne", WHOLE(a != b)}};
  for (const IntegerType type : integer_types) {
    for (const auto& [name, formula] : formulas) {
      expect_whole("setp" + name + type.name(), type, 1, formula);
    }
  }
  expect_whole("setp.lo.and.u32", {32, false}, 1, WHOLE(a < b && (c & 1) != 0));
  expect_whole("setp.hs.or.u64", {64, false}, 1, WHOLE(a >= b || (c & 1) != 0));
  expect_whole("setp.ne.xor.b16", {16, false}, 1, WHOLE((a != b) != ((c & 1) != 0)));
  expect_whole("set.le.u32.s64", {64, true}, 32, WHOLE(a <= b ? -1 : 0));
  expect_whole("set.gt.f32.s16", {16, true}, 32, WHOLE(a > b ? 0x3f800000 : 0));
  expect_whole("selp.b64", {64, true}, 64, WHOLE((c & 1) != 0 ? a : b));
  expect_whole("slct.b32.s32", {32, true}, 32, WHOLE(c >= 0 ? a : b));

  OneLane both("setp.lt.s32", 1, 32);
  EXPECT_TRUE(both(1, 2) == 1 && !both.second_result());
  EXPECT_TRUE(both(2, 1) == 0 && both.second_result());
}

TEST(Integers, ShiftsStopAtTheWidth) {
  for (const IntegerType type : integer_types) {
    OneLane left("shl.b" + std::to_string(type.width), type.width, 64);
    OneLane right("shr" + type.name(), type.width, 64);
    for_each_triple(integer_samples(64), [&](Bits a, Bits b, Bits) {
      const Int128 value = type.value(a & mask_of(type.width));
      const Bits amount = std::min<Bits>(b & mask_of(32), 64);
      left.expect(static_cast<Bits>(Unsigned128{a} << amount), a, b);
      right.expect(static_cast<Bits>(value >> amount), a, b);
    });
  }
}

TEST(Integers, ConversionsExtendOrSaturate) {
  std::vector<IntegerType> types(std::begin(integer_types), std::end(integer_types));
  types.insert(types.end(), {{8, false}, {8, true}});
  for (const IntegerType to : types) {
    for (const IntegerType from : types) {
      // The register that receives the result may be wider than its type.
      OneLane wrapping("cvt" + to.name() + from.name(), 64, from.width);
      OneLane saturating("cvt.sat" + to.name() + from.name(), 64, from.width);
      for (const Bits a : integer_samples(from.width)) {
        const Int128 value = from.value(a);
        wrapping.expect(static_cast<Bits>(to.value(static_cast<Bits>(value) & mask_of(to.width))),
                        a);
        saturating.expect(static_cast<Bits>(std::clamp(value, to.lowest(), to.highest())), a);
      }
    }
  }
}

TEST(Integers, CarriesAndBorrowsPassAlongAChain) {
  for (const int width : {32, 64}) {
    const std::string type = IntegerType{width, true}.name();
    for_each_triple(integer_samples(width), [&](Bits a, Bits b, Bits c) {
      const Unsigned128 product = Unsigned128{a} * b, carry = c & 1;
      const Unsigned128 no_borrow = Unsigned128{1} << width;
      for (const auto& [name, exact] :
           {std::pair{"add.cc" + type, Unsigned128{a} + b},
            {"addc.cc" + type, carry + a + b},
            {"sub.cc" + type, no_borrow + a - b},
            {"subc.cc" + type, no_borrow + a - b - (1 - carry)},
            {"mad.lo.cc" + type, (product & mask_of(width)) + c},
            {"madc.hi.cc.u" + std::to_string(width), (product >> width) + c + carry}}) {
        OneLane op(name, width, width);
        op.carry() = c;
        ASSERT_EQ(op(a, b, c), static_cast<Bits>(exact) & mask_of(width)) << name;
        ASSERT_EQ(op.carry() & 1, static_cast<Bits>(exact >> width) & 1) << name;
      }
    });
  }
}

TEST(Integers, BitFieldsMatchALoopOverTheirBits) {
  for (const IntegerType type : std::span(integer_types).subspan(2)) {
    OneLane extract("bfe" + type.name(), type.width, type.width);
    OneLane insert("bfi.b" + std::to_string(type.width), type.width, type.width);
    const Bits top = static_cast<Bits>(type.width) - 1;
    for_each_triple(integer_samples(type.width), [&](Bits start, Bits length, Bits a) {
      start &= 0xff, length &= 0xff;
      const Bits other = ~a & mask_of(type.width);
      Bits field = 0, merged = other;
      for (Bits i = 0; i <= top && length > 0; ++i) {
        const bool inside = i < length && start + i <= top;
        const Bits bit = a >> std::min({start + i, start + length - 1, top}) & 1;
        if (inside || type.is_signed) field |= bit << i;
        if (inside) merged = (merged & ~(Bits{1} << (start + i))) | (a >> i & 1) << (start + i);
      }
      extract.expect(field, a, start, length);
      insert.expect(merged, a, other, start, length);
    });
  }
}

TEST(Integers, Lop3ReturnsItsOwnTable) {
  OneLane op("lop3.b32", 32, 32);
  for (Bits table = 0; table < 256; ++table) {
    op.expect(table * 0x01010101, 0xf0f0f0f0, 0xcccccccc, 0xaaaaaaaa, table);
  }
}

TEST(Integers, TheRarerInstructionsGiveWhatWasWorkedOutFromTheManual) {
  const struct {
    const char* spelling;
    Bits expected, a, b = 0, c = 0;
  } cases[] = {
      {"add.sat.s32", 0x7fffffff, 0x7ffffffe, 2},
      {"sub.sat.s32", 0x80000000, 0x80000001, 2},
      {"mad.hi.sat.s32", 0x7fffffff, 0x40000000, 8, 0x7ffffffe},
      {"add.u16x2", 0x00030000, 0x0001ffff, 0x00020001},
      {"max.s16x2.relu", 0x00000005, 0xfffe0005, 0xffff8000},
      {"min.u16x2", 0xfffe0005, 0xfffe0005, 0xffff8000},
      {"mul24.lo.s32", 0xfffffffd, 0x12ffffff, 3},
      {"mul24.hi.u32", 0xfffffe00, 0x12ffffff, 0xffffff},
      {"mad24.lo.u32", 7, 0x01000002, 3, 1},
      {"dp4a.s32.u32", 100 - 255 + 2 * 3 + 0x100000000, 0xff000002, 0xff000003, 100},
      {"dp2a.hi.s32.s32", 100 - 2 - 5, 0xffff0005, 0x02ff0707, 100},
      {"dp2a.lo.u32.u32", 100 + 7 * 0x10004, 0xffff0005, 0x02ff0707, 100},
      {"vabsdiff4.u32.u32.u32", 0xff010300, 0x00020509, 0xff010809},
      {"vabsdiff2.u32.s32.s32.add", 10 + 2 + 3, 0xffff0005, 0x00010008, 10},
      {"cnot.b32", 1, 0},
      {"cnot.b16", 0, 0x100},
      {"popc.b32", 9, 0x800000ff},
      {"clz.b32", 32, 0},
      {"clz.b32", 23, 0x1ff},
      {"brev.b32", 0x1e6a2c48, 0x12345678},
      {"bfind.s32", 7, 0xffffff00},
      {"bfind.s32", 0xffffffff, 0xffffffff},
      {"bfind.shiftamt.u32", 23, 0x1ff},
      {"fns.b32", 3, 0xaaaaaaaa, 3, 1},
      {"fns.b32", 7, 0xaaaaaaaa, 2, 3},
      {"fns.b32", 1, 0xaaaaaaaa, 2, 0xffffffff},
      {"fns.b32", 0xffffffff, 0xaaaaaaaa, 2, 0},
      {"szext.wrap.s32", 0xfffffffa, 0x1a, 36},
      {"szext.clamp.s32", 0x1a, 0x1a, 36},
      {"bmsk.wrap.b32", 0x30, 36, 2},
      {"bmsk.clamp.b32", 0xfffffff0, 4, 34},
      {"shf.l.wrap.b32", 0xabcdef01, 0x12345678, 0x9abcdef0, 36},
      {"shf.l.clamp.b32", 0x12345678, 0x12345678, 0x9abcdef0, 36},
      {"shf.r.wrap.b32", 0x01234567, 0x12345678, 0x9abcdef0, 36},
      {"shf.r.clamp.b32", 0x9abcdef0, 0x12345678, 0x9abcdef0, 36},
      {"prmt.b32", 0xff008711, 0x33221100, 0x87665544, 0x1f971},
      {"prmt.b32.f4e", 0x44332211, 0x33221100, 0x77665544, 5},
      {"prmt.b32.b4e", 0x66770011, 0x33221100, 0x77665544, 1},
      {"prmt.b32.rc8", 0x22222222, 0x33221100, 0x77665544, 2},
      {"prmt.b32.ecl", 0x33221111, 0x33221100, 0x77665544, 1},
      {"prmt.b32.ecr", 0x22221100, 0x33221100, 0x77665544, 2},
      {"prmt.b32.rc16", 0x33223322, 0x33221100, 0x77665544, 3},
      {"cvt.pack.sat.u16.s32", 0xffff0000, 0x12345, 0xffffffff},
      {"cvt.pack.sat.s8.s32.b32", 0x56787f80, 300, 0xffffff00, 0x12345678},
      {"cvt.pack.sat.u4.s32.b32", 0x345678f3, 300, 3, 0x12345678},
  };
  for (const auto& x : cases) OneLane(x.spelling, 32, 32).expect(x.expected, x.a, x.b, x.c);
  OneLane("mad.wide.s32", 64, 64).expect(0x4ffffffff, 0x7ffffffff, 2, 0x500000001);
  OneLane("clz.b64", 32, 64).expect(31, 0x100000000);
  OneLane("brev.b64", 64, 64).expect(0xc000000080000000, 0x100000003);
}

}  // namespace
}  // namespace lockstep::sim
