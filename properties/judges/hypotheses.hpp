#pragma once

#include "properties/judges/diagnosis.hpp"

namespace lockstep {

/// A mistake that would have given a wrong output. Both figures are in bits: n stands for a chance
/// of one in 2^n.
struct Hypothesis {
  Diagnosis diagnosis;
  double evidence;  ///< How unlikely it is that an innocent mistake would fit so well.
  double rivals;    ///< How many of its kind were tried, any of which could have fitted by chance.
  std::size_t elements;  ///< How many wrong elements in a row it fits.
};

/// A mistake of arithmetic that fits, or `unknown_cause`. It is cheap enough for every failing
/// case, but may fit by chance, so it is never stated.
std::string guess_cause(const Case& tried, const WrongOutput& wrong);

/// Whether the first wrong element is what the output held before the call.
bool is_unwritten(const Case& tried, const WrongOutput& wrong);

/// All that fit the first wrong element: those that fit the most others first, then the simplest.
std::vector<Hypothesis> find_hypotheses(const Case& tried, const WrongOutput& wrong);

}  // namespace lockstep
