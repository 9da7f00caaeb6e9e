#pragma once

#include "harness/known/known_entry.hpp"

namespace lockstep {

/// An entry that accepts the finding, under other seeds too, and leaves out whatever the check has
/// shown the fault to spare. If the fault spreads there, it fails again.
KnownEntry narrowest_entry(const TargetResult& result, const Finding& finding);

}  // namespace lockstep
