#include "collectives/core/mpi_reductions.hpp"

namespace lockstep {

std::span<const MpiType> mpi_types() {
  using enum MpiType::Kind;
  using enum DType;
  static const std::vector<MpiType> all{
      {"byte", "MPI_BYTE", byte},
      {"bool", "MPI_C_BOOL", logical},
      {"2int", "MPI_2INT", pair, 8, {{{i32, 0}, {i32, 4}}}},
      {"float-int", "MPI_FLOAT_INT", pair, 8, {{{f32, 0}, {i32, 4}}}},
      {"double-int", "MPI_DOUBLE_INT", pair, 16, {{{f64, 0}, {i32, 8}}}},
      {"long-int", "MPI_LONG_INT", pair, 16, {{{i64, 0}, {i32, 8}}}},
      {"short-int", "MPI_SHORT_INT", pair, 8, {{{i16, 0}, {i32, 4}}}},
      {"contiguous", "MPI_Type_contiguous", derived, 8, {{{i32, 0}, {i32, 4}}}},
      {"vector", "MPI_Type_vector", derived, 12, {{{i32, 0}, {i32, 8}}}},
      {"struct", "MPI_Type_create_struct", derived, 16, {{{i32, 0}, {f64, 8}}}},
      {"resized", "MPI_Type_create_resized", derived, 20, {{{i32, 4}, {i32, 8}}}}};
  return all;
}

const MpiType* find_mpi_type(const NamedType& type) {
  if (type.name.empty()) return nullptr;
  const auto found = std::ranges::find(mpi_types(), type, &MpiType::type);
  return found == mpi_types().end() ? nullptr : &*found;
}

std::optional<DType> value_type_of(const NamedType& type) {
  const MpiType* own = find_mpi_type(type);
  if (own == nullptr) return type.dtype;
  return own->kind == MpiType::Kind::pair ? std::optional(own->fields[0].dtype) : std::nullopt;
}

std::vector<NamedType> every_mpi_type() {
  std::vector<NamedType> types;
  std::ranges::transform(mpi_types(), std::back_inserter(types), &MpiType::type);
  return types;
}

bool is_mpi_reduction(const NamedType& type, Op op) {
  if (is_arithmetic(op)) return false;
  if (const MpiType* own = find_mpi_type(type)) {
    switch (own->kind) {
      case MpiType::Kind::byte: return is_bitwise(op);
      case MpiType::Kind::logical: return is_logical(op);
      case MpiType::Kind::pair: return is_location(op);
      case MpiType::Kind::derived: return is_user_defined(op);
    }
  }
  if (is_user_defined(op)) return size_of(type.dtype) >= 4;
  if (is_float(type.dtype)) return false;
  const bool is_c_integer = !contains(std::array{"MPI_AINT", "MPI_OFFSET", "MPI_COUNT"}, type.name);
  return is_bitwise(op) || (is_logical(op) && is_c_integer);
}

std::uint32_t apply_user_op(Op op, std::uint32_t left, std::uint32_t right) {
  // Each number stands for an odd factor, and odd factors lose no information modulo a power of
  // two.
  const auto multiply = [](std::uint32_t a, std::uint32_t b) { return a + b + 2 * a * b; };
  if (op == Op::user_commutative) return multiply(left, right) & ((1U << user_operand_bits) - 1);
  constexpr int half = user_operand_bits / 2;
  constexpr std::uint32_t mask = (1U << half) - 1;
  const std::uint32_t factor = multiply(left >> half, right >> half);
  const std::uint32_t constant = left * (2 * (right >> half) + 1) + right;
  return (factor & mask) << half | (constant & mask);
}

}  // namespace lockstep
