#pragma once

#include "properties/cases/case.hpp"

// The collectives that a trainer asks of its target.
namespace lockstep {

/// Returns the calls that carry gradients and weights in one training step. All are in place.
std::vector<Call> payload_calls(const Job& job, const Settings& settings, int world);

/// Returns a case of plain calls with every collective, type and count that the training case uses.
/// The reference trainer is correct, so if training fails, these calls usually expose the fault in
/// the target.
Case plain_calls_of_training(const Case& training, const Capabilities& capabilities);

/// Returns the reductions of a compressed run, on inputs in which a lost rank or a bias shows. In
/// gradients, all ranks are of one size, and the bound of a coarse format can hide a whole one.
Case codec_calls_of_training(const Job& job, const Settings& settings, int world,
                             const Capabilities& capabilities);

}  // namespace lockstep
