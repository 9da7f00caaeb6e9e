#pragma once

#include "properties/cases/sweep.hpp"

// The cases for a target that compresses what it sends.
namespace lockstep {

/// A range of values for `Call::exponent`, with both ends included.
struct Exponents {
  int min;
  int max;
};

/// Returns the magnitudes that every codec must get right. Even a scale in f16 holds them, and so
/// does any partial sum in f16. A wrong result beyond them is only a warning.
Exponents ordinary_exponents(const Lossy& lossy, int world);
/// Returns the widest magnitudes that a compressed call is tried with. Its type holds their sums.
Exponents testable_exponents(const Call& call, int world);

/// Returns the number of elements from which inputs and counts take their patterns: the block, or
/// a usual one if the format has none.
std::size_t pattern_length(const Lossy& lossy);

/// Returns `dominant`, or `lone` if the bound is so wide that even a dominant rank could go
/// missing.
Family family_that_shows_a_rank(const Lossy& lossy, int world);

/// A bias is judged only in a call of dense inputs that is repeated so often, with so many elements
/// in all. With fewer, an error in one scale or mere chance could look like one.
constexpr std::size_t min_calls_for_bias = 32;
constexpr std::size_t min_elements_for_bias = 4096;
bool measures_bias(const Call& call);

/// Holds the case to the declaration, if there is one, and gives the calls that it covers inputs
/// that suit it. Doing so twice changes nothing.
void declare_lossy(Case& tried, const std::optional<Lossy>& lossy);

/// Returns the cases that a declaration adds to the sweep.
std::vector<PlannedCase> lossy_cases(const SupportedCases& supported);

}  // namespace lockstep
