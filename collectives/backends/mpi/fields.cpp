#include "collectives/backends/mpi/fields.hpp"

#include <cstring>
#include <map>

#include <cmath>
#include "collectives/backends/mpi/handles.hpp"
#include "lockstep/detail/arithmetic.hpp"

namespace lockstep::mpi {
namespace {

MPI_Datatype derive(const MpiType& type) {
  const auto& [first, second] = type.fields;
  MPI_Datatype made = MPI_DATATYPE_NULL;
  const std::string_view word = type.word;
  if (word == "contiguous") {
    PMPI_Type_contiguous(2, MPI_INT, &made);
  } else if (word == "vector") {
    PMPI_Type_vector(2, 1, static_cast<int>(second.offset / sizeof(int)), MPI_INT, &made);
  } else {
    const std::array lengths{1, 1};
    const std::array places{static_cast<MPI_Aint>(first.offset),
                            static_cast<MPI_Aint>(second.offset)};
    const std::array types{datatype_of(NamedType{first.dtype}),
                           datatype_of(NamedType{second.dtype})};
    PMPI_Type_create_struct(2, lengths.data(), places.data(), types.data(), &made);
  }
  if (word == "resized") {
    MPI_Datatype inner = made;
    PMPI_Type_create_resized(inner, 0, static_cast<MPI_Aint>(type.extent), &made);
    PMPI_Type_free(&inner);
  }
  PMPI_Type_commit(&made);
  return made;
}

/// The operator and the type of the call that is under way. MPI passes no user data to an operator.
struct UserOp {
  Op op = Op::user_commutative;
  std::size_t extent = 0;
  std::vector<MpiType::Field> fields{};
};
UserOp present_user_op;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void reduce_with_user_op(void* in, void* in_out, int* length, MPI_Datatype* type) {
  const auto& [op, extent, fields] = present_user_op;
  // A function may reduce several elements as one of a type of its own.
  MPI_Aint lower = 0;
  MPI_Aint given_extent = 0;
  PMPI_Type_get_extent(*type, &lower, &given_extent);
  const auto bytes = static_cast<std::size_t>(*length * given_extent);
  for (std::size_t at = 0; at + extent <= bytes; at += extent) {
    for (const auto& [dtype, offset] : fields) {
      std::byte* right = static_cast<std::byte*>(in_out) + at + offset;
      const std::uint32_t left = load_field(dtype, static_cast<const std::byte*>(in) + at + offset);
      store_field(dtype, right, apply_user_op(op, left, load_field(dtype, right)));
    }
  }
}

}  // namespace

std::uint32_t load_field(DType dtype, const std::byte* at) {
  return visit_type(dtype, [&](auto value) {
    std::memcpy(&value, at, sizeof value);
    const auto number = static_cast<double>(widen(value));
    const bool is_whole = std::abs(number) <= INT32_MAX && number == std::trunc(number);
    return is_whole ? static_cast<std::uint32_t>(static_cast<std::int32_t>(number))
                    : unreadable_field;
  });
}

void store_field(DType dtype, std::byte* at, std::uint32_t value) {
  visit_type(dtype, [&](auto zero) {
    using T = decltype(zero);
    const T stored = narrow<T>(static_cast<Widened<T>>(static_cast<std::int32_t>(value)));
    std::memcpy(at, &stored, sizeof stored);
  });
}

MPI_Datatype datatype_of(const MpiType& type) {
  static std::map<std::string_view, MPI_Datatype> handles{{"MPI_BYTE", MPI_BYTE},
                                                          {"MPI_C_BOOL", MPI_C_BOOL},
                                                          {"MPI_2INT", MPI_2INT},
                                                          {"MPI_FLOAT_INT", MPI_FLOAT_INT},
                                                          {"MPI_DOUBLE_INT", MPI_DOUBLE_INT},
                                                          {"MPI_LONG_INT", MPI_LONG_INT},
                                                          {"MPI_SHORT_INT", MPI_SHORT_INT}};
  if (!handles.contains(type.name)) handles[type.name] = derive(type);
  return handles[type.name];
}

MPI_Op user_op_of(Op op, const NamedType& type) {
  present_user_op = {op, size_of(type.dtype), {{type.dtype, 0}}};
  if (const MpiType* own = find_mpi_type(type))
    present_user_op = {op, own->extent, {own->fields.begin(), own->fields.end()}};
  static std::map<Op, MPI_Op> handles;
  if (!handles.contains(op))
    PMPI_Op_create(reduce_with_user_op, op == Op::user_commutative ? 1 : 0, &handles[op]);
  return handles[op];
}

}  // namespace lockstep::mpi
