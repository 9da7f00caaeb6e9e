#pragma once

#include <array>
#include <span>

#include "collectives/core/capabilities.hpp"

// The reductions that only MPI has: logical and bitwise operators, MINLOC and MAXLOC, user-defined
// operators, and the datatypes that go with them.

namespace lockstep {

/// A datatype that is not one of the element types.
///
/// An element of two fields is a u64 everywhere outside the MPI backend, with the first field in
/// its low half and the second in its high half, each as a 32-bit integer. The backend lays the
/// fields out as the datatype says just for the call.
struct MpiType {
  enum class Kind : std::uint8_t { byte, logical, pair, derived };
  struct Field {
    DType dtype = DType::i32;
    std::size_t offset = 0;
  };

  const char* word;  ///< What `--dtype` calls it.
  const char* name;  ///< Its name in MPI, or that of the function which makes it.
  Kind kind;
  std::size_t extent = 1;
  std::array<Field, 2> fields{};

  bool has_fields() const { return kind == Kind::pair || kind == Kind::derived; }
  NamedType type() const { return {has_fields() ? DType::u64 : DType::u8, name}; }
};

/// Stands for a field whose value is no whole number of 32 bits. No input or result is this.
constexpr std::uint32_t unreadable_field = INT32_MAX;

/// Lists them, simplest first.
std::span<const MpiType> mpi_types();
/// Returns null for an element type.
const MpiType* find_mpi_type(const NamedType& type);

/// Returns the element type that a type stands for: its own, or that of the value in a pair. The
/// other types that only MPI has stand for none.
std::optional<DType> value_type_of(const NamedType& type);
std::vector<NamedType> every_mpi_type();

constexpr bool is_logical(Op op) { return op >= Op::land && op <= Op::lxor; }
constexpr bool is_bitwise(Op op) { return op >= Op::band && op <= Op::bxor; }
constexpr bool is_location(Op op) { return op == Op::minloc || op == Op::maxloc; }
constexpr bool is_user_defined(Op op) { return op >= Op::user_commutative; }

/// Whether the operator is one that only MPI has, and the standard defines it for this type.
bool is_mpi_reduction(const NamedType& type, Op op);

/// The user-defined operators work on whole numbers of this many bits, which a float holds exactly.
constexpr int user_operand_bits = 22;

/// Applies a user-defined operator. Both are associative and exact, and every operand changes all
/// of the result. The one that does not commute chains two maps of the form x -> m x + c.
std::uint32_t apply_user_op(Op op, std::uint32_t left, std::uint32_t right);

}  // namespace lockstep
