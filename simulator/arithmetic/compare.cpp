// Comparisons, and the instructions that choose by their results.

#include "simulator/arithmetic/float_formats.hpp"
#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim::alu {
namespace {

/// Two values stand in exactly one of these relations. A comparison is the set of relations for
/// which it holds, and is kept in `Form::mode`.
enum Relation : std::uint8_t { less = 1, equal = 2, greater = 4, unordered = 8 };

// Each name's position in the list, counted from one, is its set of relations.
constexpr std::string_view float_comparisons = "lt eq le gt ne ge num nan ltu equ leu gtu neu geu";
constexpr std::string_view integer_comparisons = "lt eq le gt ne ge";

constexpr std::string_view scalar_types = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
constexpr std::string_view comparable_types =
    "b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";

/// Returns 1 if the comparison holds, and else 0.
using Comparison = std::uint32_t(const Form&, Word, Word);

template <class Integer>
std::uint32_t holds_for(const Form& form, Integer a, Integer b) {
  const std::uint32_t relations = form.mode;
  return ((blend(a < b, relations, 0U) | blend(a == b, relations >> 1, 0U) |
           blend(a > b, relations >> 2, 0U)) &
          1);
}

std::uint32_t compare_short_integers(const Form& form, Word a, Word b) {
  // Moving the value to the top drops the undefined bits, and the bias makes its order a signed
  // one.
  const auto rank = [&](Word word) {
    const std::uint32_t bias = std::uint32_t{!form.second_type.is_signed()} << 31;
    return static_cast<std::int32_t>(low32(word) << (32 - form.second_type.bits) ^ bias);
  };
  return holds_for(form, rank(a), rank(b));
}

std::uint32_t compare_long_integers(const Form& form, Word a, Word b) {
  const Word bias = Word{form.second_type.is_signed()} << 63;
  return holds_for(form, a ^ bias, b ^ bias);
}

/// Compares floats by their bits, as integers with a sign and a magnitude.
template <class Unsigned>
std::uint32_t compare_floats(const Form& form, Word a, Word b) {
  using Signed = std::make_signed_t<Unsigned>;
  const Type type = form.second_type;
  const auto sign = static_cast<Unsigned>(sign_bit(type));
  const auto normal = static_cast<Unsigned>(smallest_normal(type));
  const auto infinity = static_cast<Signed>(sign - normal);
  const auto flush_below = static_cast<Signed>(normal * Unsigned{form.ftz});
  const auto size = [&](Word word) {
    return static_cast<Signed>(static_cast<Unsigned>(word) & (sign - 1));
  };
  const auto rank = [&](Word word) {
    const auto kept =
        blend<Unsigned>(size(word) < flush_below, 0, static_cast<Unsigned>(size(word)));
    return static_cast<Signed>(
        blend<Unsigned>((static_cast<Unsigned>(word) & sign) == 0, kept, 0 - kept));
  };
  const std::uint32_t if_nan = std::uint32_t{form.mode} / unordered;
  return blend(size(a) > infinity, if_nan,
               blend(size(b) > infinity, if_nan, holds_for(form, rank(a), rank(b))));
}

std::uint32_t compare_any(const Form& form, Word a, Word b) {
  if (form.second_type.is_float()) return compare_floats<Word>(form, a, b);
  return form.second_type.bits == 64 ? compare_long_integers(form, a, b)
                                     : compare_short_integers(form, a, b);
}

Word combined(const Form& form, Word holds, Word predicate) {
  switch (form.combination) {
    case Combination::both: return holds & predicate & 1;
    case Combination::either: return (holds | predicate) & 1;
    case Combination::differ: return (holds ^ predicate) & 1;
    case Combination::none: break;
  }
  return holds;
}

/// The second result is for the upper elements of a pair, and otherwise for the opposite
/// comparison.
void setp_loop(const Arithmetic& op, const Rows& rows, Lanes lanes) {
  const Form& form = op.form;
  for_each_lane(lanes, [&](std::size_t lane) {
    const Operands x = operands_in(rows, lane);
    const Word first = compare_any(form, x.a, x.b);
    const Word second = form.second_type.pair ? compare_any(form, x.a >> 16, x.b >> 16) : first ^ 1;
    (*rows.second_result)[lane] = combined(form, second, x.c);
    (*rows.result)[lane] = combined(form, first, x.c);
  });
}

template <Comparison compare>
[[gnu::flatten]] void fast_setp_loop(const Arithmetic& op, const Rows& rows, Lanes lanes) {
  for_each_lane_fast(lanes, [form = op.form, rows](std::size_t lane) {
    const Operands x = operands_in(rows, lane);
    const Word holds = compare(form, x.a, x.b);
    (*rows.second_result)[lane] = holds ^ 1;
    (*rows.result)[lane] = holds;
  });
}

Word set_by_comparison(const Form& form, Operands x) {
  const Word truth = form.type.is_float() ? float_one(form.type) : ~Word{0};
  const Word low = truth * combined(form, compare_any(form, x.a, x.b), x.c);
  if (!form.second_type.pair) return low;
  const Word high = truth * combined(form, compare_any(form, x.a >> 16, x.b >> 16), x.c);
  return pack(form.second_type, high, low);
}

Word select_by_predicate(const Form&, Operands x) { return x.b ^ ((x.a ^ x.b) & (0 - (x.c & 1))); }
Word select_by_sign(const Form& form, Operands x) {
  return compare_any(form, x.c, 0) != 0 ? x.a : x.b;
}

/// The order of `float_tests`.
enum class FloatTest : std::uint8_t { finite, infinite, number, not_a_number, normal, subnormal };
constexpr std::string_view float_tests = "finite infinite number notanumber normal subnormal";

Word test_float(const Form& form, Operands x) {
  const Word size = magnitude(form.type, x.a), infinity = largest_finite(form.type) + 1;
  const bool subnormal = size != 0 && size < smallest_normal(form.type);
  switch (static_cast<FloatTest>(form.mode)) {
    case FloatTest::finite: return size < infinity;
    case FloatTest::infinite: return size == infinity;
    case FloatTest::number: return size <= infinity;
    case FloatTest::not_a_number: return size > infinity;
    case FloatTest::normal: return size < infinity && !subnormal;  // PTX counts zero as normal.
    case FloatTest::subnormal: break;
  }
  return subnormal;
}

std::uint8_t require_comparison(Qualifiers& q, Type type) {
  if (type.kind == Type::untyped) return q.require_one_of("eq ne") == 0 ? equal : less | greater;
  if (type.kind == Type::unsigned_integer) {
    constexpr std::uint8_t sets[] = {less, less | equal, greater, greater | equal};
    if (const std::optional<int> position = q.take_one_of("lo ls hi hs")) return sets[*position];
  }
  const int position = q.require_one_of(type.is_float() ? float_comparisons : integer_comparisons);
  return static_cast<std::uint8_t>(position + 1);
}

/// Takes what `set` and `setp` share. The type of the compared values becomes the second type.
Type decode_comparison(Qualifiers& q, Arithmetic& op) {
  const Type type = op.form.second_type = q.require_type(comparable_types);
  set_source_types(op, 2, type);
  op.form.mode = require_comparison(q, type);
  op.form.ftz = (type == f32 || type.element() == f16) && q.take("ftz");
  if (const std::optional<int> position = q.take_one_of("and or xor")) {
    op.form.combination = static_cast<Combination>(*position + 1);
    op.sources = 3;
  }
  return type;
}

void decode_setp(Qualifiers& q, Arithmetic& op) {
  const Type type = decode_comparison(q, op);
  if (op.form.combination != Combination::none || type.pair || type == f64) {
    op.run = setp_loop;
  } else if (type.is_float()) {
    op.run = fast_setp_loop<compare_floats<std::uint32_t>>;
  } else {
    op.run = type.bits == 64 ? fast_setp_loop<compare_long_integers>
                             : fast_setp_loop<compare_short_integers>;
  }
}

void decode_set(Qualifiers& q, Arithmetic& op) {
  const Type to = op.form.type = q.require_type("u16 s16 u32 s32 f16 f16x2 bf16 bf16x2 f32");
  const Type from = decode_comparison(q, op);
  const bool from_half = from.is_float() && from.bits == 16;
  if (to.pair) {
    q.require(to == from);
  } else if (to.is_float()) {
    q.require(!from.pair && (to.bits == 16 ? from != bf16 || to == bf16 : !from_half));
  } else if (to.bits == 16) {
    q.require(from_half && !from.pair);
  }
  op.run = loop<set_by_comparison>;
}

void decode_selp(Qualifiers& q, Arithmetic& op) {
  set_source_types(op, 2, q.require_type(scalar_types));
  op.run = fast_loop<select_by_predicate>;
}

void decode_slct(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type(scalar_types);
  op.form.second_type = q.require_type("s32 f32");
  set_source_types(op, 3, op.form.second_type);
  set_source_types(op, 2, op.form.type);
  op.form.ftz = op.form.second_type == f32 && q.take("ftz");
  op.form.mode = greater | equal;
  op.run = loop<select_by_sign>;
}

void decode_testp(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type("f32 f64");
  set_source_types(op, 1, op.form.type);
  op.form.mode = static_cast<std::uint8_t>(q.require_one_of(float_tests));
  op.run = loop<test_float>;
}

}  // namespace

std::span<const Opcode> comparison_opcodes() {
  static constexpr Opcode table[] = {
      {"setp", 2, decode_setp}, {"set", 2, decode_set},     {"selp", 3, decode_selp},
      {"slct", 3, decode_slct}, {"testp", 1, decode_testp},
  };
  return table;
}

}  // namespace lockstep::sim::alu
