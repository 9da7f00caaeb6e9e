#pragma once

#include <functional>

#include "properties/judges/judge.hpp"

// Explains a wrong output by finding the mistake that would have given just those values.
namespace lockstep {

struct Diagnosis {
  std::string cause;
  std::string explanation;  ///< Empty if no mistake fits.
};

constexpr const char* unknown_cause = "wrong-value";

/// Runs a case, and returns its wrong output if it has one.
using Rerun = std::function<std::optional<WrongOutput>(const Case&)>;

/// Adds the cause to the verdict's wrong value, if a mistake fits too well for chance. Where the
/// case has too few values to tell, `rerun` gets it with other inputs, which must fit as well.
void explain_wrong_value(const Case& tried, Verdict& verdict, const Rerun& rerun = {});

}  // namespace lockstep
