#pragma once

#include <functional>

#include "properties/judges/judge.hpp"

// Explains a wrong output by finding the mistake that would have given just those values.
namespace lockstep {

struct Diagnosis {
  Cause cause;
  std::string explanation;  ///< Empty if no mistake fits.
};

/// Runs a case, and returns its wrong output if it has one.
using Rerun = std::function<std::optional<WrongOutput>(const Case&)>;

/// Runs a case that was made only to test an explanation, and whose failure is no finding. Returns
/// nothing if it could not be run as it is.
using Probe = std::function<std::optional<Verdict>(const Case&)>;

/// Gives the verdict's wrong value a cause, if some mistake fits it too well to be chance. If the
/// case has too few values to tell, it is run again with other inputs, which must fit too.
void explain_wrong_value(const Case& tried, Verdict& verdict, const Rerun& rerun = {},
                         const Probe& probe = {});

}  // namespace lockstep
