#pragma once

#include "harness/known/known_entry.hpp"

namespace lockstep {

/// Returns an entry that accepts the finding, under other seeds too, but excludes the cases that
/// the check showed to pass. If the fault later spreads to those, the check fails again.
KnownEntry narrowest_entry(const TargetResult& result, const Finding& finding);

}  // namespace lockstep
