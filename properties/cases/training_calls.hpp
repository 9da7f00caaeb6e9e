#pragma once

#include "properties/cases/case.hpp"

// The collectives that a trainer asks of its target.
namespace lockstep {

/// Those that carry gradients and weights in one step, in place.
std::vector<Call> payload_calls(const Job& job, const Settings& settings, int world);

/// A case of plain calls with every collective, type and count that the training case uses. The
/// reference trainer is right, so where training fails, these usually show the target's own fault.
Case calls_behind(const Case& training, const Capabilities& capabilities);

}  // namespace lockstep
