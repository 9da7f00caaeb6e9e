#pragma once

#include <mpi.h>

#include "collectives/core/communicator.hpp"
#include "collectives/core/mpi_reductions.hpp"

namespace lockstep::mpi {

/// An operation's arguments as MPI takes them. Elements that have fields are copied into buffers
/// with the datatype's own layout, which hold known bytes in their gaps and at both ends.
class Arguments {
 public:
  /// The operation must outlive this object.
  explicit Arguments(const Operation& operation);

  MPI_Datatype type() const { return type_; }
  MPI_Op op() const { return op_; }
  /// The distance between two elements, in bytes.
  std::size_t extent() const { return extent_; }
  ConstBytes input() const { return input_; }
  Bytes output() const { return output_; }
  /// Returns the send buffer from this element on, which may be MPI_IN_PLACE.
  const void* send_buffer(std::size_t first = 0) const {
    return operation_.in_place ? MPI_IN_PLACE : input_.data() + first * extent_;
  }

  /// Copies the result back after the call, and adds what it finds damaged to the completion.
  void finish(Completion& completion);

 private:
  Bytes lay_out(ConstBytes elements, std::byte gap, std::vector<std::byte>& storage) const;
  void copy_result_back() const;

  const Operation& operation_;
  const MpiType* own_type_;
  MPI_Datatype type_;
  MPI_Op op_;
  std::size_t extent_;
  ConstBytes input_;
  Bytes output_;
  std::vector<std::byte> input_storage_;
  std::vector<std::byte> output_storage_;
};

}  // namespace lockstep::mpi
