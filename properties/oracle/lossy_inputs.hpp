#pragma once

#include <span>

#include "collectives/support/random.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/oracle/number_format.hpp"

namespace lockstep {

/// Makes the columns of `Inputs` for one execution of a compressed call. Saved cases depend on the
/// values, so they must not change. For the same reason they are made from integers and powers of
/// two, which no processor rounds in a way of its own.
class LossyInputs {
 public:
  /// `seed` must be the same on every rank of the communicator.
  LossyInputs(const Call& call, std::size_t repetition, int world, std::uint64_t seed);

  /// Returns a prime period that is longer than `usual` by enough to hold several regions.
  std::size_t period_from(std::size_t usual) const;
  /// No finite input is larger than 2^exponent, except in families with several magnitudes.
  int exponent() const { return exponent_; }
  void fill(std::size_t index, std::span<Bits> column) const;

 private:
  /// What all columns of a region have in common.
  struct Region {
    Family family;
    int exponent;
    std::size_t leader;   ///< The rank that dominates.
    std::uint64_t seed;   ///< For whatever else stays the same throughout the region.
    std::uint64_t empty;  ///< A bit for each rank that has only zeros.
  };

  Region region_at(std::size_t index) const;
  /// Returns one rank's value, as a share of 2^exponent.
  double share(const Region& region, std::size_t index, std::size_t rank, Random& random) const;
  double limit_of_format(Random& random) const;
  bool is_spike(std::size_t index) const { return index % spacing_ == first_spike_; }

  Lossy lossy_;
  Family family_;
  FloatFormat format_;
  std::size_t world_;
  std::size_t rotation_;
  std::uint64_t seed_;
  std::size_t first_leader_;
  Exponents ordinary_;
  int exponent_ = 0;
  std::size_t region_length_ = 0;
  std::size_t first_region_cut_ = 0;  ///< The first region lacks this many columns.
  // A spike is a lone value, an outlier or a NaN.
  std::size_t spacing_ = 0;
  std::size_t first_spike_ = 0;
};

}  // namespace lockstep
