#pragma once

#include "properties/judges/judge.hpp"

namespace lockstep {

/// Compares what the ranks sent with the target's own claim, and with the user's limit. If there is
/// neither, or the traffic could not be seen, the property is left unchecked.
void judge_traffic(const Case& tried, const Outcome& outcome, const Contract& contract,
                   Verdict& verdict);

}  // namespace lockstep
