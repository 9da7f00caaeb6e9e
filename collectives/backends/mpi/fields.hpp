#pragma once

#include <mpi.h>

#include "collectives/core/mpi_reductions.hpp"

// MPI's side of the reductions in core/mpi_reductions.hpp: their handles, and the fields of their
// elements in memory.

namespace lockstep::mpi {

/// Reads a field as a whole number of 32 bits. Any other value gives `unreadable_field`.
std::uint32_t load_field(DType dtype, const std::byte* at);
void store_field(DType dtype, std::byte* at, std::uint32_t value);

// These two make each handle when it is first needed, and never free it.
MPI_Datatype datatype_of(const MpiType& type);
/// The operator works on `type` until this is called again.
MPI_Op user_op_of(Op op, const NamedType& type);

}  // namespace lockstep::mpi
