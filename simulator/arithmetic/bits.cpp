// Moves, logic, shifts, and the instructions that count, extract and rearrange bits.

#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim::alu {
namespace {

/// What `bfind` and `fns` give when there is no such bit.
constexpr Word no_bit = 0xffffffff;

Word copy_bits(const Form&, Operands x) { return x.a; }
Word and_bits(const Form&, Operands x) { return x.a & x.b; }
Word or_bits(const Form&, Operands x) { return x.a | x.b; }
Word xor_bits(const Form&, Operands x) { return x.a ^ x.b; }
Word not_bits(const Form&, Operands x) { return ~x.a; }
Word is_zero(const Form& form, Operands x) { return extend(form.type, x.a) == 0; }

/// Bit `4a + 2b + c` of the table in `d` is the result for the bits `a`, `b` and `c`.
Word look_up_bits(const Form&, Operands x) {
  const auto entry = [&](int index) { return 0 - (x.d >> index & 1); };
  const auto pick = [](Word by, Word one, Word zero) { return (by & one) | (~by & zero); };
  const auto by_c = [&](int index) { return pick(x.c, entry(index + 1), entry(index)); };
  return pick(x.a, pick(x.b, by_c(6), by_c(4)), pick(x.b, by_c(2), by_c(0)));
}

Word shifted_left(Word word, Word amount) {
  return blend<Word>(amount < 64, word << amount % 64, 0);
}

Word shifted_right(Type type, Word word, Word amount) {
  const Word value = extend(type, word);
  const Word fill = 0 - (value >> 63 & Word{type.is_signed()});
  return fill ^ blend<Word>(amount < 64, (value ^ fill) >> amount % 64, 0);
}

Word shift_left(const Form&, Operands x) { return shifted_left(x.a, low32(x.b)); }
Word shift_right(const Form& form, Operands x) { return shifted_right(form.type, x.a, low32(x.b)); }

/// Limits a position or a length within 32 bits, as .clamp or .wrap asks.
Word limited(const Form& form, Word amount) {
  return form.clamp ? std::min(low32(amount), 32U) : amount % 32;
}

Word joined(Operands x) { return x.b << 32 | low32(x.a); }
Word funnel_left(const Form& form, Operands x) { return joined(x) << limited(form, x.c) >> 32; }
Word funnel_right(const Form& form, Operands x) { return joined(x) >> limited(form, x.c); }

Word count_ones(const Form& form, Operands x) {
  return static_cast<Word>(std::popcount(extend(form.type, x.a)));
}

Word significant_bits(Word word) { return static_cast<Word>(64 - std::countl_zero(word)); }

Word count_leading_zeros(const Form& form, Operands x) {
  return form.type.bits - significant_bits(extend(form.type, x.a));
}

template <bool as_shift_amount>
Word find_highest_bit(const Form& form, Operands x) {
  Word value = extend(form.type, x.a);
  if (form.type.is_signed() && as_signed(value) < 0) value = ~value;
  if (value == 0) return no_bit;
  return as_shift_amount ? form.type.bits - significant_bits(value) : significant_bits(value) - 1;
}

/// Finds the `c`th set bit of `a`, counting from position `b`, and downwards if `c` is negative.
Word find_nth_bit(const Form&, Operands x) {
  const auto offset = static_cast<std::int32_t>(x.c);
  Word position = low32(x.b);
  if (offset == 0) return position < 32 && (x.a >> position & 1) != 0 ? position : no_bit;
  const Word step = offset > 0 ? 1 : ~Word{0};
  for (Word left = offset > 0 ? low32(x.c) : low32(0 - x.c); position < 32; position += step) {
    left -= x.a >> position & 1;
    if (left == 0) return position;
  }
  return no_bit;
}

Word reverse_bits(const Form& form, Operands x) {
  Word reversed = 0;
  for (int i = 0; i < form.type.bits; ++i) reversed = reversed << 1 | (x.a >> i & 1);
  return reversed;
}

/// Extends the lowest `length` bits of `word`, with their sign if `type` has one.
Word extend_field(Type type, Word word, Word length) {
  if (length == 0) return 0;
  return extend({type.kind, static_cast<std::uint8_t>(std::min<Word>(length, 64))}, word);
}

Word extract_field(const Form& form, Operands x) {
  return extend_field(form.type, shifted_right(form.type, x.a, x.b & 0xff), x.c & 0xff);
}

Word insert_field(const Form&, Operands x) {
  const Word position = x.c & 0xff;
  const Word field = shifted_left(low_bits(x.d & 0xff), position);
  return (x.b & ~field) | (shifted_left(x.a, position) & field);
}

Word extend_low_bits(const Form& form, Operands x) {
  return extend_field(form.type, x.a, limited(form, x.b));
}

Word make_mask(const Form& form, Operands x) {
  return low_bits(limited(form, x.b)) << limited(form, x.a);
}

/// Each of the four lowest hexadecimal digits of `c` picks a byte. A digit of 8 or more asks for
/// copies of that byte's sign.
Word permute_bytes(const Form&, Operands x) {
  Word result = 0;
  for (int i = 0; i < 4; ++i) {
    const Word digit = x.c >> (4 * i);
    const Word byte = joined(x) >> (8 * (digit & 7)) & 0xff;
    result |= ((digit & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

/// In a named mode, the two lowest bits of `c` choose among four fixed selectors.
constexpr std::string_view permute_modes = "f4e b4e rc8 ecl ecr rc16";
constexpr std::uint16_t permute_selectors[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543},  // forward 4 extract
    {0x5670, 0x6701, 0x7012, 0x0123},  // backward 4 extract
    {0x0000, 0x1111, 0x2222, 0x3333},  // replicate 8
    {0x3210, 0x3211, 0x3222, 0x3333},  // edge clamp left
    {0x0000, 0x1110, 0x2210, 0x3210},  // edge clamp right
    {0x1010, 0x3232, 0x1010, 0x3232},  // replicate 16
};

Word permute_in_mode(const Form& form, Operands x) {
  return permute_bytes(form, {x.a, x.b, permute_selectors[form.mode][x.c & 3], 0});
}

constexpr std::string_view movable_types = "pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
constexpr std::string_view logic_types = "pred b16 b32 b64";
constexpr std::string_view bit_types = "b16 b32 b64";
constexpr std::string_view right_shift_types = "b16 b32 b64 u16 u32 u64 s16 s32 s64";
constexpr std::string_view long_bit_types = "b32 b64";
constexpr std::string_view long_integer_types = "u32 u64 s32 s64";
constexpr std::string_view only_b32 = "b32";

/// Decodes an opcode that has a type and no other qualifier.
template <const std::string_view& types, Loop run>
void decode_type(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type(types);
  set_source_types(op, op.sources, op.form.type);
  op.run = run;
}

void decode_limit(Qualifiers& q, Arithmetic& op, std::string_view types, Loop run) {
  op.form.type = q.require_type(types);
  op.form.clamp = q.require_one_of("wrap clamp") == 1;
  op.run = run;
}

void decode_shf(Qualifiers& q, Arithmetic& op) {
  const bool left = q.require_one_of("l r") == 0;
  decode_limit(q, op, "b32", left ? loop<funnel_left> : loop<funnel_right>);
}

void decode_szext(Qualifiers& q, Arithmetic& op) {
  decode_limit(q, op, "u32 s32", loop<extend_low_bits>);
}

void decode_bmsk(Qualifiers& q, Arithmetic& op) { decode_limit(q, op, "b32", loop<make_mask>); }

void decode_bfind(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type(long_integer_types);
  op.run = q.take("shiftamt") ? loop<find_highest_bit<true>> : loop<find_highest_bit<false>>;
}

void decode_prmt(Qualifiers& q, Arithmetic& op) {
  op.form.type = q.require_type("b32");
  const std::optional<int> mode = q.take_one_of(permute_modes);
  op.form.mode = static_cast<std::uint8_t>(mode.value_or(0));
  op.run = mode ? loop<permute_in_mode> : loop<permute_bytes>;
}

}  // namespace

std::span<const Opcode> bit_opcodes() {
  static constexpr Opcode table[] = {
      {"mov", 1, decode_type<movable_types, fast_loop<copy_bits>>},
      {"and", 2, decode_type<logic_types, fast_loop<and_bits>>},
      {"or", 2, decode_type<logic_types, fast_loop<or_bits>>},
      {"xor", 2, decode_type<logic_types, fast_loop<xor_bits>>},
      {"not", 1, decode_type<logic_types, fast_loop<not_bits>>},
      {"cnot", 1, decode_type<logic_types, loop<is_zero>>},
      {"lop3", 4, decode_type<only_b32, fast_loop<look_up_bits>>},
      {"shl", 2, decode_type<bit_types, fast_loop<shift_left>>},
      {"shr", 2, decode_type<right_shift_types, fast_loop<shift_right>>},
      {"shf", 3, decode_shf},
      {"popc", 1, decode_type<long_bit_types, loop<count_ones>>},
      {"clz", 1, decode_type<long_bit_types, loop<count_leading_zeros>>},
      {"bfind", 1, decode_bfind},
      {"fns", 3, decode_type<only_b32, loop<find_nth_bit>>},
      {"brev", 1, decode_type<long_bit_types, loop<reverse_bits>>},
      {"bfe", 3, decode_type<long_integer_types, loop<extract_field>>},
      {"bfi", 4, decode_type<long_bit_types, loop<insert_field>>},
      {"szext", 2, decode_szext},
      {"bmsk", 2, decode_bmsk},
      {"prmt", 3, decode_prmt},
  };
  return table;
}

}  // namespace lockstep::sim::alu
