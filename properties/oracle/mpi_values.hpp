#pragma once

#include <span>

#include "collectives/core/mpi_reductions.hpp"
#include "collectives/support/random.hpp"
#include "properties/oracle/number_format.hpp"

// The inputs and the results of the reductions that only MPI has.

namespace lockstep {

/// Fills a column so that every rank's value matters in some columns. Saved cases depend on it, so
/// it must not change.
void fill_mpi_column(const NamedType& type, Op op, Random& random, std::span<Bits> column);

/// Reduces the values from the first to the last. A logical operator gives 0 or 1.
Bits reduce_mpi_values(DType dtype, Op op, std::span<const Bits> values);

/// Returns one field of an element that has two.
constexpr std::int32_t field_of(Bits bits, int index) {
  return static_cast<std::int32_t>(bits >> (32 * index));
}

/// Works like `format_element`, but writes an element with fields as "(3, 7)", and one of a bitwise
/// operator in hexadecimal.
std::string format_value(const NamedType& type, Op op, Bits bits);

}  // namespace lockstep
