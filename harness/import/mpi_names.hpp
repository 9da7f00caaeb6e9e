#pragma once

#include <optional>
#include <string>

// MPI's names for collectives and types, as the OSU and Intel benchmarks print them.
namespace lockstep {

struct MpiCollective {
  std::string name;  ///< Lockstep's name for it.
  /// Whether it is a form such as MPI_Allgatherv. The benchmarks give all ranks equal counts, so it
  /// moves the same data as the plain form, but through another function.
  bool is_vector = false;
};

/// Returns the collective that a word such as "Allreduce" or "All-to-Allv" names.
std::optional<MpiCollective> mpi_collective_named(std::string_view word);

/// Returns Lockstep's name for a type such as "MPI_FLOAT", or the name itself if it has none.
std::string dtype_of_mpi(const std::string& datatype);

/// Returns the number of chunks in the larger buffer of the collective of this name.
int chunks_in_larger_buffer(std::string_view collective, int ranks);

}  // namespace lockstep
