#include "properties/oracle/mpi_values.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

namespace lockstep {
namespace {

constexpr Bits max_user_operand = (Bits{1} << user_operand_bits) - 1;

Bits from_fields(std::int64_t first, std::int64_t second) {
  return static_cast<std::uint32_t>(first) | Bits{static_cast<std::uint32_t>(second)} << 32;
}

Bits from_whole_number(DType dtype, Bits number) {
  if (dtype == DType::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  return dtype == DType::f64 ? std::bit_cast<Bits>(static_cast<double>(number)) : number;
}

/// A diagnosis may pass any bits, so the number is brought into range.
Bits to_whole_number(DType dtype, Bits bits) {
  if (!is_float(dtype)) return bits;
  return static_cast<Bits>(std::fmin(std::abs(FloatFormat(dtype).value(bits)), max_user_operand));
}

/// In most columns one rank decides the result, or none does. A true value may be any that is not
/// zero, so that a bitwise operator gives another result.
void fill_logical(const NamedType& type, Op op, Random& random, std::span<Bits> column) {
  const std::size_t odd_one = random.one_in(3) ? column.size() : random.up_to(column.size() - 1);
  for (std::size_t rank = 0; rank < column.size(); ++rank) {
    const bool is_true = op == Op::lxor ? random.one_in(2) : (op == Op::land) != (rank == odd_one);
    const Bits one_bit = Bits{1} << random.up_to(8 * size_of(type.dtype) - 1);
    column[rank] = !is_true ? 0 : find_mpi_type(type) != nullptr || random.one_in(3) ? 1 : one_bit;
  }
}

/// Each rank changes about as many bits as leaves some of them unchanged by all.
void fill_bitwise(DType dtype, Op op, Random& random, std::span<Bits> column) {
  for (Bits& bits : column) {
    bits = random.next();
    for (std::size_t share = 2; op != Op::bxor && share <= column.size(); share *= 2)
      bits &= random.next();
    bits = (op == Op::band ? ~bits : bits) & mask_of(dtype);
  }
}

/// In half of the columns several ranks tie. The indices have nothing to do with the ranks, so that
/// taking the lowest rank's in place of the lowest shows.
void fill_locations(Random& random, std::span<Bits> column) {
  constexpr int max_short = 30'000;
  const bool has_ties = random.one_in(2);
  const int base = random.between(-max_short, max_short);
  for (Bits& bits : column) {
    const int value =
        has_ties ? base + random.between(0, 1) : random.between(-max_short, max_short);
    bits = from_fields(value, random.between(0, 1 << 20));
  }
}

Bits combine_mpi_values(Op op, Bits left, Bits right) {
  const auto apply_to_field = [&](int index) {
    return apply_user_op(op, static_cast<std::uint32_t>(field_of(left, index)),
                         static_cast<std::uint32_t>(field_of(right, index)));
  };
  if (is_user_defined(op)) return from_fields(apply_to_field(0), apply_to_field(1));
  if (is_location(op)) {
    if (field_of(left, 0) == field_of(right, 0))
      return field_of(left, 1) < field_of(right, 1) ? left : right;
    return (field_of(left, 0) < field_of(right, 0)) == (op == Op::minloc) ? left : right;
  }
  if (op == Op::land || op == Op::band) return left & right;
  return op == Op::lor || op == Op::bor ? left | right : left ^ right;
}

}  // namespace

void fill_mpi_column(const NamedType& type, Op op, Random& random, std::span<Bits> column) {
  if (is_logical(op)) return fill_logical(type, op, random, column);
  if (is_bitwise(op)) return fill_bitwise(type.dtype, op, random, column);
  if (is_location(op)) return fill_locations(random, column);
  for (Bits& bits : column) {
    bits = from_whole_number(type.dtype, random.up_to(max_user_operand));
    if (find_mpi_type(type) != nullptr) bits |= random.up_to(max_user_operand) << 32;
  }
}

Bits reduce_mpi_values(DType dtype, Op op, std::span<const Bits> values) {
  const auto operand = [&](Bits bits) {
    return is_logical(op) ? Bits{bits != 0} : to_whole_number(dtype, bits);
  };
  Bits result = operand(values[0]);
  for (const Bits bits : values.subspan(1)) result = combine_mpi_values(op, result, operand(bits));
  return from_whole_number(dtype, result);
}

std::string format_value(const NamedType& type, Op op, Bits bits) {
  if (is_bitwise(op)) return fmt::format("{:#x}", bits);
  const MpiType* own = find_mpi_type(type);
  if (own == nullptr || !own->has_fields()) return format_element(type.dtype, bits);
  const auto field = [&](int index) {
    const std::int32_t value = field_of(bits, index);
    return std::cmp_equal(value, unreadable_field) ? "garbage" : std::to_string(value);
  };
  return fmt::format("({}, {})", field(0), field(1));
}

}  // namespace lockstep
