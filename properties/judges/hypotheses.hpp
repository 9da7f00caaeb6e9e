#pragma once

#include "properties/judges/diagnosis.hpp"

namespace lockstep {

/// A mistake that would have given a wrong output. Both figures are in bits: n stands for a chance
/// of one in 2^n.
struct Hypothesis {
  Diagnosis diagnosis;
  double evidence;  ///< How unlikely it is that a wrong hypothesis would fit so well.
  double rivals;    ///< How many of its kind were tried, any of which could have fitted by chance.
  std::size_t elements;  ///< How many wrong elements in a row it fits.
};

/// Returns a mistake of arithmetic that fits, or else `Cause::wrong_value`. This is cheap enough to
/// do for every failure, but it may fit by chance, so it is never shown to the user.
Cause guess_cause(const Case& tried, const WrongOutput& wrong);

/// Whether the first wrong element is what the output held before the call.
bool is_unwritten(const Case& tried, const WrongOutput& wrong);

/// Whether reducing that element's inputs into its value could leave the value as it is.
bool could_absorb_inputs(const Case& tried, const WrongOutput& wrong);

/// Returns every hypothesis that fits the first wrong element. Those that fit the most further
/// elements come first, and among those the simplest.
std::vector<Hypothesis> find_hypotheses(const Case& tried, const WrongOutput& wrong);

}  // namespace lockstep
