#pragma once

#include "properties/judges/diagnosis.hpp"

namespace lockstep {

/// Finds whether the wrong element of a compressed call is always the same multiple of the right
/// one. A coarse bound is too wide to tell one factor from a nearby one, so it is measured over
/// many calls. Only a factor that matches the world's size is blamed on the operator.
std::optional<Diagnosis> diagnose_gain(const Case& tried, const WrongOutput& wrong,
                                       const Probe& probe);

}  // namespace lockstep
