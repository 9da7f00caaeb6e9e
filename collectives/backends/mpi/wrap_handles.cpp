// The MPI functions that make and free communicators, windows, datatypes and operators.

#include "collectives/backends/mpi/holdings.hpp"
#include "collectives/backends/mpi/layer.hpp"
#include "collectives/backends/mpi/pretended_nodes.hpp"
#include "collectives/backends/mpi/users_code.hpp"

using namespace lockstep;
using namespace lockstep::mpi;

// Defines a function whose last parameter, `made`, receives a new handle. NONE is the null handle.
// NOLINTBEGIN(bugprone-macro-parentheses): a list of arguments cannot stand in more parentheses.
#define LOCKSTEP_MAKES(RESOURCE, NONE, NAME, PARAMETERS, ARGUMENTS)           \
  [[gnu::noinline]] int NAME PARAMETERS {                                     \
    const Activity::Inside inside(layer().activity(), #NAME);                 \
    const int code = LOCKSTEP_UNWRAPPED(NAME) ARGUMENTS;                      \
    if (code == MPI_SUCCESS && *made != (NONE))                               \
      holdings().add(Resource::RESOURCE, *made, __builtin_return_address(0)); \
    return code;                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define LOCKSTEP_MAKES_COMM(...) LOCKSTEP_MAKES(communicator, MPI_COMM_NULL, __VA_ARGS__)
#define LOCKSTEP_MAKES_TYPE(...) LOCKSTEP_MAKES(datatype, MPI_DATATYPE_NULL, __VA_ARGS__)
#define LOCKSTEP_MAKES_WINDOW(...) LOCKSTEP_MAKES(window, MPI_WIN_NULL, __VA_ARGS__)

extern "C" {

using Ints = const int*;
using Offsets = const MPI_Aint*;

// clang-format off
LOCKSTEP_MAKES_COMM(MPI_Comm_dup, (MPI_Comm c, MPI_Comm* made), (c, made))
LOCKSTEP_MAKES_COMM(MPI_Comm_dup_with_info, (MPI_Comm c, MPI_Info info, MPI_Comm* made),
    (c, info, made))
LOCKSTEP_MAKES_COMM(MPI_Comm_split, (MPI_Comm c, int colour, int key, MPI_Comm* made),
    (c, colour, key, made))
LOCKSTEP_MAKES_COMM(MPI_Comm_create, (MPI_Comm c, MPI_Group group, MPI_Comm* made),
    (c, group, made))
LOCKSTEP_MAKES_COMM(MPI_Comm_create_group, (MPI_Comm c, MPI_Group group, int tag, MPI_Comm* made),
    (c, group, tag, made))
LOCKSTEP_MAKES_COMM(MPI_Cart_create,
    (MPI_Comm c, int n, Ints sizes, Ints periods, int reorder, MPI_Comm* made),
    (c, n, sizes, periods, reorder, made))
LOCKSTEP_MAKES_COMM(MPI_Cart_sub, (MPI_Comm c, Ints kept, MPI_Comm* made), (c, kept, made))

LOCKSTEP_MAKES_TYPE(MPI_Type_dup, (MPI_Datatype t, MPI_Datatype* made), (t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_contiguous, (int n, MPI_Datatype t, MPI_Datatype* made), (n, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_vector,
    (int n, int length, int stride, MPI_Datatype t, MPI_Datatype* made),
    (n, length, stride, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_create_hvector,
    (int n, int length, MPI_Aint stride, MPI_Datatype t, MPI_Datatype* made),
    (n, length, stride, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_indexed,
    (int n, Ints lengths, Ints places, MPI_Datatype t, MPI_Datatype* made),
    (n, lengths, places, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_create_hindexed,
    (int n, Ints lengths, Offsets places, MPI_Datatype t, MPI_Datatype* made),
    (n, lengths, places, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_create_indexed_block,
    (int n, int length, Ints places, MPI_Datatype t, MPI_Datatype* made),
    (n, length, places, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_create_struct,
    (int n, Ints lengths, Offsets places, const MPI_Datatype* types, MPI_Datatype* made),
    (n, lengths, places, types, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_create_subarray,
    (int n, Ints sizes, Ints parts, Ints starts, int order, MPI_Datatype t, MPI_Datatype* made),
    (n, sizes, parts, starts, order, t, made))
LOCKSTEP_MAKES_TYPE(MPI_Type_create_resized,
    (MPI_Datatype t, MPI_Aint lower, MPI_Aint extent, MPI_Datatype* made), (t, lower, extent, made))

LOCKSTEP_MAKES_WINDOW(MPI_Win_create,
    (void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm c, MPI_Win* made),
    (base, size, unit, info, c, made))
LOCKSTEP_MAKES_WINDOW(MPI_Win_allocate,
    (MPI_Aint size, int unit, MPI_Info info, MPI_Comm c, void* base, MPI_Win* made),
    (size, unit, info, c, base, made))

LOCKSTEP_MAKES(op, MPI_OP_NULL, MPI_Op_create,
    (MPI_User_function* function, int commutes, MPI_Op* made), (function, commutes, made))
// clang-format on

[[gnu::noinline]] int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                                              void* base, MPI_Win* made) {
  const Activity::Inside inside(layer().activity(), "MPI_Win_allocate_shared");
  // Pretended nodes do share memory, but real ones would not.
  if (spans_pretended_nodes(comm)) {
    PMPI_Comm_call_errhandler(comm, MPI_ERR_RMA_SHARED);
    return MPI_ERR_RMA_SHARED;
  }
  const int code = LOCKSTEP_UNWRAPPED(MPI_Win_allocate_shared)(size, unit, info, comm, base, made);
  if (code == MPI_SUCCESS) holdings().add(Resource::window, *made, __builtin_return_address(0));
  return code;
}

int MPI_Comm_free(MPI_Comm* comm) {
  layer().forget(*comm);
  holdings().remove(Resource::communicator, *comm);
  return PMPI_Comm_free(comm);
}

int MPI_Win_free(MPI_Win* window) {
  const Activity::Inside inside(layer().activity(), "MPI_Win_free");
  holdings().remove(Resource::window, *window);
  return LOCKSTEP_UNWRAPPED(MPI_Win_free)(window);
}

int MPI_Type_free(MPI_Datatype* type) {
  holdings().remove(Resource::datatype, *type);
  return LOCKSTEP_UNWRAPPED(MPI_Type_free)(type);
}

int MPI_Op_free(MPI_Op* op) {
  holdings().remove(Resource::op, *op);
  return LOCKSTEP_UNWRAPPED(MPI_Op_free)(op);
}

}  // extern "C"
