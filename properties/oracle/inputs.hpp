#pragma once

#include <span>

#include "collectives/core/memory.hpp"
#include "properties/cases/case.hpp"
#include "properties/oracle/number_format.hpp"

namespace lockstep {

/// The inputs of one execution of a call, as a pure function of seed, rank and index. Saved cases
/// depend on that function, so it must not change.
///
/// A column is all ranks' values at one index. Columns repeat with a prime period, chosen by the
/// seed, so that large buffers are filled and checked at the speed of memory.
class Inputs {
 public:
  Inputs(const Call& call, std::size_t repetition, const Membership& member);

  std::size_t period() const { return period_; }
  /// Returns all ranks' values at `index`, which may be any index of the call's input.
  std::span<const Bits> column(std::size_t index) const {
    return std::span(table_).subspan(index % period_ * world_, world_);
  }
  std::span<const Bits> all_columns() const { return table_; }
  /// The number of different columns that the input holds.
  std::size_t columns() const { return table_.size() / world_; }
  /// The inputs of a compressed call are of about the size 2^exponent.
  int exponent() const { return exponent_; }

  void fill(int rank, Bytes buffer, Memory& memory = host_memory()) const;
  /// Returns the index of the first element that differs from the rank's input, if there is one.
  /// `part` is that input from element `first` on.
  std::optional<std::size_t> first_change(int rank, ConstBytes part, Memory& memory,
                                          std::size_t first = 0) const;
  /// Returns the index of the first element of `buffer` that is not all poison, if there is one.
  std::optional<std::size_t> first_unpoisoned(ConstBytes buffer, Memory& memory) const;

  /// The byte that fills an output before the call. As a float it is huge, so that rounding cannot
  /// hide it in a sum. Its sign depends on the seed, so that neither min nor max always hides it.
  std::byte poison() const { return poison_; }

 private:
  std::vector<std::byte> tile(int rank) const;
  /// Finds the first element in which the buffer differs from repeated copies of `bytes`.
  std::optional<std::size_t> first_difference(ConstBytes buffer, ConstBytes bytes,
                                              Memory& memory) const;

  std::size_t size_;
  std::size_t world_;
  std::size_t period_;
  std::byte poison_;
  int exponent_ = 0;
  std::vector<Bits> table_;
};

}  // namespace lockstep
