#include "collectives/backends/mpi/handles.hpp"

#include <array>
#include <numeric>
#include <stdexcept>
#include <type_traits>

namespace lockstep::mpi {
namespace {

struct DatatypeEntry {
  NamedType type;
  MPI_Datatype handle;
};

template <class T>
consteval DType integer_dtype() {
  for (std::size_t i = 0; i < type_table.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (!is_float(dtype) && size_of(dtype) == sizeof(T) &&
        is_unsigned(dtype) == std::is_unsigned_v<T>)
      return dtype;
  }
  throw std::logic_error("no element type has the size of this integer");
}
static_assert(integer_dtype<std::uint32_t>() == DType::u32);

const std::vector<DatatypeEntry>& table() {
  static const std::vector<DatatypeEntry> all{
      {{DType::i8}, MPI_INT8_T},
      {{DType::u8}, MPI_UINT8_T},
      {{DType::i16}, MPI_INT16_T},
      {{DType::u16}, MPI_UINT16_T},
      {{DType::i32}, MPI_INT32_T},
      {{DType::u32}, MPI_UINT32_T},
      {{DType::i64}, MPI_INT64_T},
      {{DType::u64}, MPI_UINT64_T},
      {{DType::f32}, MPI_FLOAT},
      {{DType::f64}, MPI_DOUBLE},
      {{DType::i8, "MPI_SIGNED_CHAR"}, MPI_SIGNED_CHAR},
      {{DType::u8, "MPI_UNSIGNED_CHAR"}, MPI_UNSIGNED_CHAR},
      {{integer_dtype<short>(), "MPI_SHORT"}, MPI_SHORT},
      {{integer_dtype<unsigned short>(), "MPI_UNSIGNED_SHORT"}, MPI_UNSIGNED_SHORT},
      {{integer_dtype<int>(), "MPI_INT"}, MPI_INT},
      {{integer_dtype<unsigned>(), "MPI_UNSIGNED"}, MPI_UNSIGNED},
      {{integer_dtype<long>(), "MPI_LONG"}, MPI_LONG},
      {{integer_dtype<unsigned long>(), "MPI_UNSIGNED_LONG"}, MPI_UNSIGNED_LONG},
      {{integer_dtype<long long>(), "MPI_LONG_LONG"}, MPI_LONG_LONG},
      {{integer_dtype<unsigned long long>(), "MPI_UNSIGNED_LONG_LONG"}, MPI_UNSIGNED_LONG_LONG},
      {{integer_dtype<MPI_Aint>(), "MPI_AINT"}, MPI_AINT},
      {{integer_dtype<MPI_Offset>(), "MPI_OFFSET"}, MPI_OFFSET},
      {{integer_dtype<MPI_Count>(), "MPI_COUNT"}, MPI_COUNT}};
  return all;
}

/// A user's function may return any number, and asking MPI about an unknown one is an error.
bool is_error_code(int code) { return code >= 0 && code < MPI_ERR_LASTCODE; }

int class_of(int code) {
  int kind = code;
  if (is_error_code(code)) PMPI_Error_class(code, &kind);
  return kind;
}

}  // namespace

Comm::~Comm() {
  if (comm_ != MPI_COMM_WORLD) PMPI_Comm_free(&comm_);
}

int Comm::rank() const {
  int rank = 0;
  PMPI_Comm_rank(comm_, &rank);
  return rank;
}

int Comm::size() const {
  int size = 0;
  PMPI_Comm_size(comm_, &size);
  return size;
}

Comm Comm::split(int colour, int key) const {
  Comm part;
  PMPI_Comm_split(comm_, colour, key, &part.comm_);
  return part;
}

std::vector<int> ranks_within(MPI_Comm whole, MPI_Comm comm) {
  int inter = 0;
  int size = 0;
  MPI_Group theirs = MPI_GROUP_NULL;
  MPI_Group ours = MPI_GROUP_NULL;
  PMPI_Comm_test_inter(comm, &inter);
  (inter != 0 ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &theirs);
  PMPI_Comm_group(whole, &ours);
  PMPI_Group_size(theirs, &size);
  std::vector<int> from(static_cast<std::size_t>(size));
  std::vector<int> to(from.size());
  std::iota(from.begin(), from.end(), 0);
  PMPI_Group_translate_ranks(theirs, size, from.data(), ours, to.data());
  PMPI_Group_free(&theirs);
  PMPI_Group_free(&ours);
  std::replace(to.begin(), to.end(), MPI_UNDEFINED, -1);
  return to;
}

std::vector<NamedType> named_types() {
  std::vector<NamedType> types;
  for (const DatatypeEntry& entry : table()) types.push_back(entry.type);
  return types;
}

MPI_Datatype datatype_of(const NamedType& type) {
  for (const DatatypeEntry& entry : table()) {
    if (entry.type == type) return entry.handle;
  }
  return MPI_DATATYPE_NULL;
}

MPI_Op op_of(Op op) {
  switch (op) {
    case Op::sum: return MPI_SUM;
    case Op::prod: return MPI_PROD;
    case Op::min: return MPI_MIN;
    case Op::max: return MPI_MAX;
    case Op::land: return MPI_LAND;
    case Op::lor: return MPI_LOR;
    case Op::lxor: return MPI_LXOR;
    case Op::band: return MPI_BAND;
    case Op::bor: return MPI_BOR;
    case Op::bxor: return MPI_BXOR;
    case Op::minloc: return MPI_MINLOC;
    case Op::maxloc: return MPI_MAXLOC;
    case Op::avg:
    case Op::mulsum:
    case Op::user_commutative:
    case Op::user_noncommutative: break;
  }
  return MPI_OP_NULL;
}

std::string error_text(int code) {
  if (!is_error_code(code)) return std::to_string(code);
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  PMPI_Error_string(code, text.data(), &length);
  return split(text.data(), '\n')[0];
}

std::string error_class_text(int code) { return error_text(class_of(code)); }

bool means_unsupported(int code) {
  return class_of(code) == MPI_ERR_TYPE || class_of(code) == MPI_ERR_OP;
}

}  // namespace lockstep::mpi
