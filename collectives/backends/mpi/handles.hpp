#pragma once

#include <mpi.h>

#include <string>
#include <utility>
#include <vector>

#include "collectives/core/capabilities.hpp"

namespace lockstep::mpi {

/// MPI_COMM_WORLD, or a communicator split from it that is freed with this object.
class Comm {
 public:
  Comm() = default;
  Comm(Comm&& other) noexcept : comm_(std::exchange(other.comm_, MPI_COMM_WORLD)) {}
  Comm& operator=(Comm&&) = delete;
  ~Comm();

  MPI_Comm get() const { return comm_; }
  int rank() const;
  int size() const;
  Comm split(int colour, int key) const;

 private:
  MPI_Comm comm_ = MPI_COMM_WORLD;
};

/// Returns the rank in `whole` of each peer in `comm`, or -1 for a peer that is not a member.
std::vector<int> ranks_within(MPI_Comm whole, MPI_Comm comm);

/// Returns every predefined C datatype that MPI can reduce and that matches an element type.
std::vector<NamedType> named_types();
MPI_Datatype datatype_of(const NamedType& type);
/// Returns MPI_OP_NULL for an operator that MPI does not define itself.
MPI_Op op_of(Op op);

std::string error_text(int code);
/// Returns the text of the error's class. Unlike MPICH's error codes, it is the same each time that
/// an error occurs.
std::string error_class_text(int code);
bool means_unsupported(int code);

}  // namespace lockstep::mpi
