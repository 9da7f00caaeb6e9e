// Sums, products and quotients of integers. The bits above a result's width are undefined, so many
// instructions can work on all 64 bits whatever their type.

#include <cstdlib>

#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim::alu {
namespace {

constexpr std::string_view integer_types = "u16 u32 u64 s16 s32 s64";
constexpr std::string_view integer_types_and_pairs = "u16 u32 u64 s16 s32 s64 u16x2 s16x2";
constexpr Type s32{Type::signed_integer, 32};

std::int64_t signed32(Word word) { return as_signed(extend(s32, word)); }

bool integer_less(Type type, Word a, Word b) {
  const Word bias = Word{type.is_signed()} << 63;
  return (extend(type, a) ^ bias) < (extend(type, b) ^ bias);
}

/// Returns the upper half of a product that is twice as wide as `type`.
Word high_product(Type type, Word a, Word b) {
  if (type.bits < 64) return extend(type, a) * extend(type, b) >> type.bits;
  __extension__ using Wide = unsigned __int128;
  const auto high = static_cast<Word>(Wide{a} * b >> 64);
  if (!type.is_signed()) return high;
  // Read as unsigned, a negative factor is too large by 2^64.
  return high - (as_signed(a) < 0 ? b : 0) - (as_signed(b) < 0 ? a : 0);
}

Word add_integers(const Form&, Operands x) { return x.a + x.b; }
Word subtract_integers(const Form&, Operands x) { return x.a - x.b; }
Word negate_integer(const Form&, Operands x) { return 0 - x.a; }

Word add_saturating(const Form&, Operands x) {
  return saturate_integer(s32, signed32(x.a) + signed32(x.b));
}

Word subtract_saturating(const Form&, Operands x) {
  return saturate_integer(s32, signed32(x.a) - signed32(x.b));
}

Word multiply_low32(const Form&, Operands x) { return Word{low32(x.a)} * low32(x.b); }
Word multiply_high(const Form& form, Operands x) { return high_product(form.type, x.a, x.b); }
Word multiply_low64(const Form&, Operands x) { return x.a * x.b; }

Word multiply_wide(const Form& form, Operands x) {
  return extend(form.type, x.a) * extend(form.type, x.b);
}

Word multiply24(const Form& form, Operands x) {
  const Type factor{form.type.kind, 24};
  return extend(factor, x.a) * extend(factor, x.b) >> (form.hi ? 16 : 0);
}

template <LaneFunction multiply>
Word plus_c(const Form& form, Operands x) {
  return multiply(form, x) + x.c;
}

template <LaneFunction multiply>
Word plus_c_saturating(const Form& form, Operands x) {
  return add_saturating(form, {multiply(form, x), x.c, 0, 0});
}

Word add_absolute_difference(const Form& form, Operands x) {
  return x.c + (integer_less(form.type, x.a, x.b) ? x.b - x.a : x.a - x.b);
}

Word absolute_integer(const Form& form, Operands x) {
  return (x.a & sign_bit(form.type)) != 0 ? 0 - x.a : x.a;
}

/// PTX leaves the quotient and the remainder open when the divisor is zero.
constexpr Word divided_by_zero = ~Word{0};

Word divide_integers(const Form& form, Operands x) {
  const Word a = extend(form.type, x.a), b = extend(form.type, x.b);
  if (b == 0) return divided_by_zero;
  if (!form.type.is_signed()) return a / b;
  // The host would trap on the smallest integer over -1.
  return as_signed(b) == -1 ? 0 - a : static_cast<Word>(as_signed(a) / as_signed(b));
}

Word integer_remainder(const Form& form, Operands x) {
  if (extend(form.type, x.b) == 0) return divided_by_zero;
  return x.a - divide_integers(form, x) * x.b;
}

template <bool maximum>
Word extreme_integer(const Form& form, Operands x) {
  const Word chosen = integer_less(form.type, x.a, x.b) == maximum ? x.b : x.a;
  return form.relu && (chosen & sign_bit(form.type)) != 0 ? 0 : chosen;
}

/// Serves `dp4a`, whose `a` has four elements, and `dp2a`, whose `a` has two.
template <int elements>
Word dot_product(const Form& form, Operands x) {
  const Type a_type{form.type.kind, 32 / elements}, b_type{form.second_type.kind, 8};
  const Word b = form.hi ? x.b >> 16 : x.b;
  Word sum = x.c;
  for (int i = 0; i < elements; ++i) {
    sum += extend(a_type, x.a >> (i * a_type.bits)) * extend(b_type, b >> (i * 8));
  }
  return sum;
}

/// Serves `vabsdiff2` and `vabsdiff4`, the only video instructions that CUDA's intrinsics still
/// use.
template <int elements, bool adds>
Word packed_absolute_differences(const Form& form, Operands x) {
  const Type type{form.type.kind, 32 / elements};
  Word result = adds ? x.c : 0;
  for (int place = 0; place < 32; place += type.bits) {
    const std::int64_t difference =
        as_signed(extend(type, x.a >> place) - extend(type, x.b >> place));
    result += static_cast<Word>(std::abs(difference)) << (adds ? 0 : place);
  }
  return result;
}

enum class Carrying : std::uint8_t { add, subtract, multiply_add };

/// Runs the instructions that read or write the condition code, which holds a carry. A GPU
/// subtracts by adding the complement, so after a difference it is set if there was *no* borrow.
/// The manual says the opposite, which shows only where sums and differences mix, as in nvcc's
/// 128-bit division.
template <bool reads_carry>
void carry_loop(const Arithmetic& op, const Rows& rows, Lanes lanes) {
  const Form& form = op.form;
  const auto operation = static_cast<Carrying>(form.mode);
  const Word mask = low_bits(form.type.bits);
  for_each_lane(lanes, [&](std::size_t lane) {
    Operands x = operands_in(rows, lane);
    if (operation == Carrying::multiply_add) {
      x = {form.hi ? multiply_high(form, x) : x.a * x.b, x.c, 0, 0};
    }
    const bool subtracts = operation == Carrying::subtract;
    const Word a = x.a & mask, b = (subtracts ? ~x.b : x.b) & mask, room = mask - a;
    const Word carry = reads_carry ? (*rows.carry)[lane] & 1 : Word{subtracts};
    (*rows.result)[lane] = a + b + carry;
    if (form.cc) (*rows.carry)[lane] = b > room || (b == room && carry != 0);
  });
}

template <Carrying operation, bool reads_carry>
void decode_carrying(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type("u32 s32 u64 s64");
  op.form.mode = static_cast<std::uint8_t>(operation);
  op.form.cc = q.take("cc");
  q.require(reads_carry || op.form.cc);
  if (operation == Carrying::multiply_add) op.form.hi = q.require_one_of("lo hi") == 1;
  op.run = carry_loop<reads_carry>;
}

void decode_integer_add(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type(integer_types_and_pairs);
  op.run = fast_loop<add_integers>;
  if (op.form.type.pair) op.run = loop<each_element<add_integers>>;
  if (op.form.type == s32 && q.take("sat")) op.run = loop<add_saturating>;
}

void decode_integer_sub(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type(integer_types);
  op.run = fast_loop<subtract_integers>;
  if (op.form.type == s32 && q.take("sat")) op.run = loop<subtract_saturating>;
}

template <LaneFunction multiply, bool adds>
Loop product_loop() {
  if constexpr (adds) {
    return fast_loop<plus_c<multiply>>;
  } else {
    return fast_loop<multiply>;
  }
}

/// Serves `mul`, and `mad`, which adds.
template <bool adds>
void decode_integer_product(Qualifiers& q, Arithmetic& op) {
  const Type type = op.form.type = q.require_type(integer_types);
  if (q.take("lo")) {
    op.run = type.bits == 64 ? product_loop<multiply_low64, adds>()
                             : product_loop<multiply_low32, adds>();
  } else if (q.take("hi")) {
    op.run = product_loop<multiply_high, adds>();
    if (adds && type == s32 && q.take("sat")) op.run = loop<plus_c_saturating<multiply_high>>;
  } else {
    q.require(q.take("wide") && type.bits < 64);
    op.run = type.bits == 32 && !type.is_signed() ? product_loop<multiply_low32, adds>()
                                                  : product_loop<multiply_wide, adds>();
  }
}

void decode_mul24(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type("u32 s32");
  op.form.hi = q.require_one_of("lo hi") == 1;
  op.run = loop<multiply24>;
}

void decode_mad24(Qualifiers& q, Arithmetic& op) {
  decode_mul24(q, op);
  const bool saturates = op.form.hi && op.form.type == s32 && q.take("sat");
  op.run = saturates ? loop<plus_c_saturating<multiply24>> : loop<plus_c<multiply24>>;
}

template <LaneFunction compute>
void decode_any_integer(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type(integer_types);
  op.run = loop<compute>;
}

template <LaneFunction compute>
void decode_signed_integer(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type("s16 s32 s64");
  op.run = loop<compute>;
}

template <bool maximum>
void decode_extreme_integer(Qualifiers& q, Arithmetic& op) {
  const Type type = op.form.type = q.require_type(integer_types_and_pairs);
  op.form.relu = (type == s32 || (type.pair && type.is_signed())) && q.take("relu");
  op.run = loop<each_element<extreme_integer<maximum>>>;
}

template <int elements>
void decode_dot_product(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type("u32 s32");
  op.form.second_type = q.require_type("u32 s32");
  op.form.hi = elements == 2 && q.require_one_of("lo hi") == 1;
  op.run = loop<dot_product<elements>>;
}

template <int elements>
void decode_packed_differences(Qualifiers& q, Arithmetic& op) {
  q.require_type("u32 s32");
  op.form.type = q.require_type("u32 s32");
  q.require(q.require_type("u32 s32") == op.form.type);
  op.run = q.take("add") ? loop<packed_absolute_differences<elements, true>>
                         : loop<packed_absolute_differences<elements, false>>;
}

}  // namespace

std::span<const Opcode> integer_opcodes() {
  static constexpr Opcode table[] = {
      {"add", 2, decode_integer_add},
      {"sub", 2, decode_integer_sub},
      {"mul", 2, decode_integer_product<false>},
      {"mad", 3, decode_integer_product<true>},
      {"mul24", 2, decode_mul24},
      {"mad24", 3, decode_mad24},
      {"sad", 3, decode_any_integer<add_absolute_difference>},
      {"div", 2, decode_any_integer<divide_integers>},
      {"rem", 2, decode_any_integer<integer_remainder>},
      {"abs", 1, decode_signed_integer<absolute_integer>},
      {"neg", 1, decode_signed_integer<negate_integer>},
      {"min", 2, decode_extreme_integer<false>},
      {"max", 2, decode_extreme_integer<true>},
      {"dp4a", 3, decode_dot_product<4>},
      {"dp2a", 3, decode_dot_product<2>},
      {"vabsdiff2", 3, decode_packed_differences<2>},
      {"vabsdiff4", 3, decode_packed_differences<4>},
      {"add", 2, decode_carrying<Carrying::add, false>},
      {"addc", 2, decode_carrying<Carrying::add, true>},
      {"sub", 2, decode_carrying<Carrying::subtract, false>},
      {"subc", 2, decode_carrying<Carrying::subtract, true>},
      {"mad", 3, decode_carrying<Carrying::multiply_add, false>},
      {"madc", 3, decode_carrying<Carrying::multiply_add, true>},
  };
  return table;
}

}  // namespace lockstep::sim::alu
