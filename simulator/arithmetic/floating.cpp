// Floating-point arithmetic in every format and with every qualifier.

#include <cfenv>
#include <cmath>

#include "simulator/arithmetic/fast_floating.hpp"
#include "simulator/arithmetic/float_formats.hpp"
#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim::alu {
namespace {

constexpr std::string_view float_types = "f16 f16x2 bf16 bf16x2 f32 f64";

Word flushed(const Form& form, Word word) {
  return form.ftz ? flush_subnormal(form.type, word) : word;
}

double read_float(const Form& form, Word word) { return to_double(form.type, flushed(form, word)); }

Word write_float(const Form& form, double value) {
  return clamp_float(form, flushed(form, from_double(form.type, value, form.rounding)));
}

/// An f64 operation passes on the payload of its first NaN operand. Hosts differ in which payload
/// they keep, and in the NaN that they make from numbers, so the choice is not left to them.
Word f64_nan_from(std::initializer_list<Word> operands) {
  for (const Word operand : operands) {
    if (is_nan(f64, operand)) return operand | smallest_normal(f64) >> 1;
  }
  return 0xfff8000000000000;
}

double in_double(Basic operation, double a, double b, double c) {
  switch (operation) {
    case Basic::add: return a + b;
    case Basic::subtract: return a - b;
    case Basic::multiply: return a * b;
    case Basic::fused: return std::fma(a, b, c);
    case Basic::divide: return a / b;
    case Basic::reciprocal: return 1 / a;
    case Basic::root: break;
  }
  return std::sqrt(a);
}

/// Serves the formats of up to 32 bits. Their products are exact in a double, and their quotients
/// and roots are never so near a point where the rounding changes that a double would cross it.
Word basic_narrow(const Form& form, Operands x) {
  const auto operation = static_cast<Basic>(form.mode);
  const double a = read_float(form, x.a), b = read_float(form, x.b);
  const auto sum = [&](double first, double second) {
    return write_float(form, sum_rounded_to_odd(first, second, form.rounding));
  };
  switch (operation) {
    case Basic::add: return sum(a, b);
    case Basic::subtract: return sum(a, -b);
    case Basic::fused: return sum(a * b, read_float(form, x.c));
    default: return write_float(form, in_double(operation, a, b, 0));
  }
}

/// No wider format is at hand for an f64, so the host does the rounding.
void basic_f64_loop(const Arithmetic& op, const Rows& rows, Lanes lanes) {
  static constexpr int host_modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int mode = host_modes[static_cast<int>(op.form.rounding)];
  if (mode != FE_TONEAREST) std::fesetround(mode);
  for_each_lane(lanes, [&](std::size_t lane) {
    const Operands x = operands_in(rows, lane);
    const auto result =
        std::bit_cast<Word>(in_double(static_cast<Basic>(op.form.mode), std::bit_cast<double>(x.a),
                                      std::bit_cast<double>(x.b), std::bit_cast<double>(x.c)));
    (*rows.result)[lane] =
        is_nan(f64, result)
            ? f64_nan_from({x.a, op.sources > 1 ? x.b : 0, op.sources > 2 ? x.c : 0})
            : result;
  });
  if (mode != FE_TONEAREST) std::fesetround(FE_TONEAREST);
}

/// `div.approx` multiplies by a reciprocal, which PTX says is zero for a divisor above 2^126.
Word divide_approximately(const Form& form, Operands x) {
  const double a = read_float(form, x.a), b = read_float(form, x.b);
  return write_float(form, std::abs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b);
}

double exact_rcp(double a) { return 1 / a; }
double exact_sqrt(double a) { return std::sqrt(a); }
double exact_rsqrt(double a) {
  return static_cast<double>(1 / std::sqrt(static_cast<long double>(a)));
}
double exact_sin(double a) { return std::sin(a); }
double exact_cos(double a) { return std::cos(a); }
double exact_lg2(double a) { return std::log2(a); }
double exact_ex2(double a) { return std::exp2(a); }
double exact_tanh(double a) { return std::tanh(a); }

/// PTX only bounds the error of an approximation, so the nearest value is as right as any.
template <double exact(double)>
Word approximate(const Form& form, Operands x) {
  const double value = exact(read_float(form, x.a));
  return form.type == f64 && std::isnan(value) ? f64_nan_from({x.a}) : write_float(form, value);
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write only the upper half of an f64.
template <double exact(double)>
Word approximate_upper_half(const Form&, Operands x) {
  constexpr Type upper_half{Type::floating, 32, 11};
  const double value = exact(to_double(f64, flush_subnormal(f64, x.a >> 32 << 32)));
  return flush_subnormal(upper_half, from_double(upper_half, value, Rounding::nearest_even)) << 32;
}

/// Serves `neg`, and `abs`, which does not negate.
template <bool negates>
Word change_sign(const Form& form, Operands x) {
  const Type type = form.type;
  if (is_nan(type, x.a)) return type == f64 ? x.a : canonical_nan(type);
  return flushed(form, negates ? x.a ^ sign_bit(type) : magnitude(type, x.a));
}

Word copy_sign(const Form& form, Operands x) {
  return (x.a & sign_bit(form.type)) | magnitude(form.type, x.b);
}

template <bool maximum>
Word extreme_float(const Form& form, Operands x) {
  const Type type = form.type;
  const bool a_is_nan = is_nan(type, x.a), b_is_nan = is_nan(type, x.b);
  if (form.nan ? a_is_nan || b_is_nan : a_is_nan && b_is_nan) {
    return type == f64 ? f64_nan_from({x.a}) : canonical_nan(type);
  }
  // These ranks are in the order of the values, with -0 below +0.
  const auto rank = [&](Word word) {
    const std::int64_t size = as_signed(magnitude(type, word));
    return !form.xorsign && (word & sign_bit(type)) != 0 ? ~size : size;
  };
  const bool takes_b = a_is_nan || (!b_is_nan && (rank(x.a) < rank(x.b)) == maximum);
  const Word chosen = flushed(form, takes_b ? x.b : x.a);
  return form.xorsign ? copy_sign(form, {x.a ^ x.b, chosen, 0, 0}) : chosen;
}

/// Takes the type, and .ftz where the type is one that usually allows it.
Type decode_float_type(Qualifiers& q, Arithmetic& op, std::string_view types) {
  const Type type = op.form.type = q.require_type(types);
  set_source_types(op, op.sources, type);
  op.form.ftz = (type == f32 || type.element() == f16) && q.take("ftz");
  return type.element();
}

void decode_basic(Qualifiers& q, Arithmetic& op, Basic operation, std::string_view types) {
  Form& form = op.form;
  const Type element = decode_float_type(q, op, types);
  const std::optional<Rounding> rounding = q.take_rounding();
  form.mode = static_cast<std::uint8_t>(operation);
  form.rounding = rounding.value_or(Rounding::nearest_even);
  q.require(rounding || operation <= Basic::multiply);
  q.require(element.bits > 16 || form.rounding == Rounding::nearest_even);
  form.sat = operation <= Basic::fused && (element == f32 || element == f16) && q.take("sat");
  form.relu = operation == Basic::fused && element.bits == 16 && !form.sat && q.take("relu");
  op.run = find_fast_float_loop(operation, form);
  if (op.run == nullptr)
    op.run = element == f64 ? basic_f64_loop : loop<each_element<basic_narrow>>;
}

template <Basic operation>
void decode_any_float(Qualifiers& q, Arithmetic& op) {
  decode_basic(q, op, operation, float_types);
}

template <Basic operation>
void decode_long_float(Qualifiers& q, Arithmetic& op) {
  decode_basic(q, op, operation, "f32 f64");
}

void decode_approximate_div(Qualifiers& q, Arithmetic& op) {
  decode_float_type(q, op, "f32");
  op.form.mode = static_cast<std::uint8_t>(Basic::divide);
  const bool full = q.require_one_of("approx full") == 1;
  op.run = full ? loop<each_element<basic_narrow>> : loop<divide_approximately>;
}

template <double exact(double)>
Type decode_approximation(Qualifiers& q, Arithmetic& op, std::string_view types) {
  q.require(q.take("approx"));
  op.run = loop<each_element<approximate<exact>>>;
  return decode_float_type(q, op, types);
}

template <double exact(double)>
void decode_f32_approximation(Qualifiers& q, Arithmetic& op) {
  decode_approximation<exact>(q, op, "f32");
}

template <double exact(double)>
void decode_upper_half_approximation(Qualifiers& q, Arithmetic& op) {
  decode_float_type(q, op, "f64");
  q.require(q.take("approx") && q.take("ftz"));
  op.run = loop<approximate_upper_half<exact>>;
}

void decode_rsqrt(Qualifiers& q, Arithmetic& op) {
  decode_approximation<exact_rsqrt>(q, op, "f32 f64");
}

void decode_ex2(Qualifiers& q, Arithmetic& op) {
  const Type element = decode_approximation<exact_ex2>(q, op, "f16 f16x2 bf16 bf16x2 f32");
  if (element == bf16) op.form.ftz = q.take("ftz");
  q.require(element == f32 || op.form.ftz == (element == bf16));
}

void decode_tanh(Qualifiers& q, Arithmetic& op) {
  decode_approximation<exact_tanh>(q, op, "f16 f16x2 bf16 bf16x2 f32");
  q.require(!op.form.ftz);
}

template <bool negates>
void decode_sign_change(Qualifiers& q, Arithmetic& op) {
  decode_float_type(q, op, float_types);
  op.run = loop<each_element<change_sign<negates>>>;
}

void decode_copysign(Qualifiers& q, Arithmetic& op) {
  decode_float_type(q, op, "f32 f64");
  q.require(!op.form.ftz);
  op.run = loop<copy_sign>;
}

template <bool maximum>
void decode_extreme_float(Qualifiers& q, Arithmetic& op) {
  if (decode_float_type(q, op, float_types) != f64) {
    op.form.nan = q.take("NaN");
    op.form.xorsign = q.take("xorsign");
    q.require(op.form.xorsign == q.take("abs"));
  }
  op.run = loop<each_element<extreme_float<maximum>>>;
}

}  // namespace

std::span<const Opcode> float_opcodes() {
  static constexpr Opcode table[] = {
      {"add", 2, decode_any_float<Basic::add>},
      {"sub", 2, decode_any_float<Basic::subtract>},
      {"mul", 2, decode_any_float<Basic::multiply>},
      {"fma", 3, decode_any_float<Basic::fused>},
      {"mad", 3, decode_long_float<Basic::fused>},
      {"div", 2, decode_long_float<Basic::divide>},
      {"div", 2, decode_approximate_div},
      {"rcp", 1, decode_long_float<Basic::reciprocal>},
      {"rcp", 1, decode_f32_approximation<exact_rcp>},
      {"rcp", 1, decode_upper_half_approximation<exact_rcp>},
      {"sqrt", 1, decode_long_float<Basic::root>},
      {"sqrt", 1, decode_f32_approximation<exact_sqrt>},
      {"rsqrt", 1, decode_rsqrt},
      {"rsqrt", 1, decode_upper_half_approximation<exact_rsqrt>},
      {"sin", 1, decode_f32_approximation<exact_sin>},
      {"cos", 1, decode_f32_approximation<exact_cos>},
      {"lg2", 1, decode_f32_approximation<exact_lg2>},
      {"ex2", 1, decode_ex2},
      {"tanh", 1, decode_tanh},
      {"abs", 1, decode_sign_change<false>},
      {"neg", 1, decode_sign_change<true>},
      {"copysign", 2, decode_copysign},
      {"min", 2, decode_extreme_float<false>},
      {"max", 2, decode_extreme_float<true>},
  };
  return table;
}

}  // namespace lockstep::sim::alu
