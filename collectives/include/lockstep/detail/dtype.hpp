// This header is installed only so that nvcc can compile a user's kernel. It is not an interface,
// and any release may change it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The element types and the reduction operators. nvcc compiles this file, so it keeps to C++17.
namespace lockstep {

// lockstep/plugin.h gives these enumerators the same numbers, so new ones go at the end.
enum class DType : std::uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  f8e4m3,
  f8e5m2
};
enum class Op : std::uint8_t {
  sum,
  prod,
  min,
  max,
  avg,
  // Only MPI has the next ten, so no plug-in, schedule or kernel is ever given one of them.
  land,
  lor,
  lxor,
  band,
  bor,
  bxor,
  minloc,
  maxloc,
  user_commutative,
  user_noncommutative,
  /// A sum in which each rank's input is first multiplied by its `mulsum_factor`.
  mulsum
};

/// The scalars that nccl-tests gives to NCCL's pre-multiplied sum.
constexpr int mulsum_factor(int rank) { return rank % 2 == 0 ? 1 : 2; }

constexpr bool is_arithmetic(Op op) { return op <= Op::avg || op == Op::mulsum; }

enum class NumberKind : std::uint8_t { signed_integer, unsigned_integer, floating_point };

/// The description of one element type. A floating-point type has IEEE 754's layout: a sign bit,
/// then a biased exponent, then `precision` - 1 bits of fraction. If it has no infinities, its
/// highest exponent holds ordinary numbers too, and only the pattern of all ones is a NaN.
struct TypeInfo {
  const char* name = nullptr;
  const char* aliases = "";  ///< Other names that users may type, separated by spaces.
  int bits = 0;
  NumberKind kind = NumberKind::signed_integer;
  int precision = 0;  ///< The bits of the significand, including the hidden one; 0 for integers.
  bool has_infinities = false;
  bool saturates = false;  ///< Whether a result that overflows becomes the largest finite value.
  /// Types with a lower number count as simpler. A check tries them first, and shrinks a failing
  /// case towards them.
  int order = 0;

  constexpr bool is_float() const { return kind == NumberKind::floating_point; }
  constexpr int exponent_bits() const { return bits - precision; }
  constexpr int bias() const { return (1 << (exponent_bits() - 1)) - 1; }
};

/// The rows of `type_table`. They are written as a switch so that the compiler reports a type that
/// has none.
constexpr TypeInfo type_row(DType dtype) {
  constexpr NumberKind ints = NumberKind::signed_integer;
  constexpr NumberKind uints = NumberKind::unsigned_integer;
  constexpr NumberKind reals = NumberKind::floating_point;
  // clang-format off
  switch (dtype) {
    //                          name      aliases          bits  kind  prec. inf.   satur. order
    case DType::i8:     return {"i8",     "int8",             8, ints,   0,  false, false,  8};
    case DType::u8:     return {"u8",     "uint8",            8, uints,  0,  false, false,  9};
    case DType::i16:    return {"i16",    "int16",           16, ints,   0,  false, false,  6};
    case DType::u16:    return {"u16",    "uint16",          16, uints,  0,  false, false,  7};
    case DType::i32:    return {"i32",    "int32 int",       32, ints,   0,  false, false,  1};
    case DType::u32:    return {"u32",    "uint32",          32, uints,  0,  false, false,  4};
    case DType::i64:    return {"i64",    "int64",           64, ints,   0,  false, false,  3};
    case DType::u64:    return {"u64",    "uint64",          64, uints,  0,  false, false,  5};
    case DType::f16:    return {"f16",    "half float16",    16, reals, 11,  true,  false, 10};
    case DType::bf16:   return {"bf16",   "bfloat16",        16, reals,  8,  true,  false, 11};
    case DType::f32:    return {"f32",    "float float32",   32, reals, 24,  true,  false,  0};
    case DType::f64:    return {"f64",    "double float64",  64, reals, 53,  true,  false,  2};
    case DType::f8e4m3: return {"f8e4m3", "float8_e4m3fn",    8, reals,  4,  false, true,  12};
    case DType::f8e5m2: return {"f8e5m2", "float8_e5m2",      8, reals,  3,  true,  true,  13};
  }
  // clang-format on
  return {};
}

constexpr std::size_t count_types() {
  std::size_t count = 0;
  while (type_row(static_cast<DType>(count)).name != nullptr) ++count;
  return count;
}

constexpr std::array<TypeInfo, count_types()> make_type_table() {
  std::array<TypeInfo, count_types()> table{};
  for (std::size_t i = 0; i < table.size(); ++i) table[i] = type_row(static_cast<DType>(i));
  return table;
}

/// One row for each type, in the order of the enumerators.
inline constexpr auto type_table = make_type_table();

constexpr const TypeInfo& info_of(DType dtype) {
  return type_table[static_cast<std::size_t>(dtype)];
}

/// The size of one element, in bytes.
constexpr std::size_t size_of(DType dtype) {
  return static_cast<std::size_t>(info_of(dtype).bits) / 8;
}

constexpr bool is_float(DType dtype) { return info_of(dtype).is_float(); }

constexpr bool is_unsigned(DType dtype) {
  return info_of(dtype).kind == NumberKind::unsigned_integer;
}

}  // namespace lockstep
