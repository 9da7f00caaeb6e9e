#pragma once

#include "properties/judges/judge.hpp"

namespace lockstep {

/// Holds the counters to the target's own claim, and to the user's limit. With neither, or where
/// the traffic could not be seen, the property is unchecked.
void judge_traffic(const Case& tried, const Outcome& outcome, const Contract& contract,
                   Verdict& verdict);

}  // namespace lockstep
