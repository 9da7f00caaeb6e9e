#pragma once

#include "properties/judges/diagnosis.hpp"

// Explains the failures of a compressed call. Its values have too few digits for a hypothesis to be
// proved by matching them. So each explanation rests on two experiments that differ in one thing,
// of which one passes and one fails, and it states what they were.
namespace lockstep {

std::optional<Diagnosis> diagnose_codec(const Case& tried, const WrongOutput& wrong,
                                        const Probe& probe);

/// If the verdict warns of values that are too small or too large, notes the range that works.
void add_working_range(const Case& tried, Verdict& verdict, const Probe& probe);

}  // namespace lockstep
