// `cvt`. The result has the form's type, and the source has its second type. A result is extended
// to all 64 bits, because the register that receives it may be wider than its type.

#include <cmath>

#include "simulator/arithmetic/float_formats.hpp"
#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim::alu {
namespace {

constexpr std::string_view convertible_integers = "u8 u16 u32 u64 s8 s16 s32 s64";
constexpr std::string_view convertible_floats = "f16 bf16 f32 f64";

/// In a conversion, .ftz applies only to the side that is an f32.
Word flushed_if_f32(const Form& form, Type type, Word word) {
  return form.ftz && type == f32 ? flush_subnormal(f32, word) : word;
}

double source_value(const Form& form, Word word) {
  return to_double(form.second_type, flushed_if_f32(form, form.second_type, word));
}

Word converted_float(const Form& form, double value) {
  if (form.satfinite && !std::isnan(value)) {
    const double limit = to_double(form.type, largest_finite(form.type));
    value = std::clamp(value, -limit, limit);
  }
  const Word rounded = from_double(form.type, value, form.rounding);
  return clamp_float(form, flushed_if_f32(form, form.type, rounded));
}

double whole_number(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

Word integer_to_integer(const Form& form, Operands x) {
  return extend(form.type, extend(form.second_type, x.a));
}

Word integer_to_integer_saturating(const Form& form, Operands x) {
  const Word value = extend(form.second_type, x.a);
  return form.second_type.is_signed() ? saturate_integer(form.type, as_signed(value))
                                      : std::min(value, largest_integer(form.type));
}

Word integer_to_float(const Form& form, Operands x) {
  const Word value = extend(form.second_type, x.a);
  const bool negative = form.second_type.is_signed() && as_signed(value) < 0;
  const Word size = negative ? 0 - value : value;
  return clamp_float(form, round_to_format(form.type, negative, size, 0, form.rounding));
}

Word float_to_integer(const Form& form, Operands x) {
  const Type to = form.type;
  const double value = whole_number(source_value(form, x.a), form.rounding);
  if (std::isnan(value)) {
    return to.bits == 64 || form.second_type == f64 ? extend(to, sign_bit(to)) : 0;
  }
  if (value >= 0x1p64) return largest_integer(to);
  if (value >= 0) return std::min(static_cast<Word>(value), largest_integer(to));
  return saturate_integer(to, static_cast<std::int64_t>(std::max(value, -0x1p63)));
}

Word float_to_float(const Form& form, Operands x) {
  // Narrowing an f64 to an f32 keeps a NaN's sign, and as much of its payload as fits.
  if (form.type == f32 && form.second_type == f64 && is_nan(f64, x.a) && !form.sat) {
    return (x.a >> 32 & sign_bit(f32)) | 0x7fc00000 | (x.a >> 29 & (smallest_normal(f32) - 1));
  }
  return converted_float(form, source_value(form, x.a));
}

Word float_to_whole_float(const Form& form, Operands x) {
  return converted_float(form, whole_number(source_value(form, x.a), form.rounding));
}

Word float_to_tf32(const Form& form, Operands x) {
  return float_to_float(form, x) << (f32.bits - tf32.bits);
}

/// The upper element comes from the first of two sources, or from the upper element of a pair.
Word floats_to_pair(const Form& form, Operands x) {
  const Type from = form.second_type;
  const Word high = from.pair ? x.a >> from.bits : x.a, low = from.pair ? x.a : x.b;
  return pack(form.type, converted_float(form, source_value(form, high)),
              converted_float(form, source_value(form, low)));
}

Word pack_integers(const Form& form, Operands x) {
  const auto narrow = [&](Word word) {
    return integer_to_integer_saturating(form, {word, 0, 0, 0});
  };
  return low32(x.c << (2 * form.type.bits) | pack(form.type, narrow(x.a), narrow(x.b)));
}

Word s32_to_f32(const Form&, Operands x) {
  return std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(x.a)));
}

Word f16_to_f32(const Form&, Operands x) { return canonical_f32(widen_f16(low32(x.a))); }

/// A GPU does this with a shift, which keeps the payload of a NaN.
Word bf16_to_f32(const Form&, Operands x) { return low32(x.a << 16); }

template <std::uint32_t narrow(float)>
Word f32_to_half(const Form&, Operands x) {
  return narrow(as_float(x.a));
}

template <std::uint32_t narrow(float)>
Word f32s_to_halves(const Form&, Operands x) {
  return narrow(as_float(x.a)) << 16 | narrow(as_float(x.b));
}

/// Replaces the general loop if the conversion is a common one.
void prefer_fast_conversion(Arithmetic& op) {
  const Form& form = op.form;
  if (form.rounding != Rounding::nearest_even || form.sat || form.satfinite || form.relu) return;
  const Type to = form.type, from = form.second_type;
  // An f32 that is subnormal rounds to an f16 zero anyway, so .ftz matters only for bf16.
  if (form.ftz && (to == bf16 || from == bf16)) return;
  if (to == f32) {
    if (from == f16) op.run = fast_loop<f16_to_f32>;
    if (from == bf16) op.run = fast_loop<bf16_to_f32>;
    if (from == Type{Type::signed_integer, 32}) op.run = fast_loop<s32_to_f32>;
  } else if (from == f32 && to.element() == f16) {
    op.run =
        to.pair ? fast_loop<f32s_to_halves<narrow_to_f16>> : fast_loop<f32_to_half<narrow_to_f16>>;
  } else if (from == f32 && to.element() == bf16) {
    op.run = to.pair ? fast_loop<f32s_to_halves<narrow_to_bf16>>
                     : fast_loop<f32_to_half<narrow_to_bf16>>;
  }
}

void decode_both_types(Qualifiers& q, Arithmetic& op, std::string_view to, std::string_view from) {
  op.form.type = q.require_type(to);
  op.form.second_type = q.require_type(from);
  if (op.form.type.pair && !op.form.second_type.pair) op.sources = 2;
  set_source_types(op, op.sources, op.form.second_type);
}

void decode_ftz_and_sat(Qualifiers& q, Form& form) {
  form.ftz = (form.type == f32 || form.second_type == f32) && q.take("ftz");
  form.sat = form.type != bf16 && q.take("sat");
}

void decode_integer_to_integer(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, convertible_integers, convertible_integers);
  op.run = q.take("sat") ? loop<integer_to_integer_saturating> : fast_loop<integer_to_integer>;
}

void decode_integer_to_float(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, convertible_floats, convertible_integers);
  decode_ftz_and_sat(q, op.form);
  op.form.rounding = static_cast<Rounding>(q.require_one_of("rn rz rm rp"));
  op.run = loop<integer_to_float>;
  prefer_fast_conversion(op);
}

void decode_float_to_integer(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, convertible_integers, convertible_floats);
  decode_ftz_and_sat(q, op.form);
  op.form.rounding = static_cast<Rounding>(q.require_one_of("rni rzi rmi rpi"));
  op.run = loop<float_to_integer>;
}

void decode_float_to_whole_float(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, convertible_floats, convertible_floats);
  decode_ftz_and_sat(q, op.form);
  q.require(op.form.type == op.form.second_type);
  op.form.rounding = static_cast<Rounding>(q.require_one_of("rni rzi rmi rpi"));
  op.run = loop<float_to_whole_float>;
}

void decode_float_to_float(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, convertible_floats, convertible_floats);
  decode_ftz_and_sat(q, op.form);
  const Type to = op.form.type, from = op.form.second_type;
  const std::optional<Rounding> rounding = q.take_rounding();
  // A narrower result needs a rounding. Any other may name one only if a bf16 is involved.
  q.require(to.bits < from.bits ? rounding.has_value()
                                : !rounding || (to != from && (to == bf16 || from == bf16)));
  op.form.rounding = rounding.value_or(Rounding::nearest_even);
  op.run = loop<float_to_float>;
  prefer_fast_conversion(op);
}

/// Decodes the conversions from f32 that may have .relu and .satfinite.
void decode_clamping_conversion(Qualifiers& q, Arithmetic& op) {
  Form& form = op.form;
  decode_both_types(q, op, "f16 f16x2 bf16 bf16x2 tf32", "f32");
  form.satfinite = q.take("satfinite");
  if (form.type == tf32 && q.take("rna")) {
    form.rounding = Rounding::nearest_away;
  } else {
    form.rounding = static_cast<Rounding>(q.require_one_of("rn rz"));
    form.relu = q.take("relu");
  }
  op.run = form.type.pair ? loop<floats_to_pair> : loop<float_to_float>;
  if (form.type == tf32) op.run = loop<float_to_tf32>;
  prefer_fast_conversion(op);
}

void decode_to_fp8(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, "e4m3x2 e5m2x2", "f32 f16x2 bf16x2");
  q.require(q.take("rn") && q.take("satfinite"));
  op.form.satfinite = true;
  op.form.relu = q.take("relu");
  op.run = loop<floats_to_pair>;
}

void decode_from_fp8(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, "f16x2", "e4m3x2 e5m2x2");
  q.require(q.take("rn"));
  op.form.relu = q.take("relu");
  op.run = loop<floats_to_pair>;
}

void decode_pack(Qualifiers& q, Arithmetic& op) {
  decode_both_types(q, op, "u2 s2 u4 s4 u8 s8 u16 s16", "s32");
  q.require(q.take("pack") && q.take("sat"));
  if (op.form.type.bits < 16) {
    q.require_type("b32");
    op.sources = 3;
  }
  op.run = loop<pack_integers>;
}

}  // namespace

std::span<const Opcode> conversion_opcodes() {
  static constexpr Opcode table[] = {
      {"cvt", 1, decode_integer_to_integer},
      {"cvt", 1, decode_integer_to_float},
      {"cvt", 1, decode_float_to_integer},
      {"cvt", 1, decode_float_to_whole_float},
      {"cvt", 1, decode_float_to_float},
      {"cvt", 1, decode_clamping_conversion},
      {"cvt", 1, decode_to_fp8},
      {"cvt", 1, decode_from_fp8},
      {"cvt", 2, decode_pack},
  };
  return table;
}

}  // namespace lockstep::sim::alu
