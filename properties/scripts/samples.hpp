#pragma once

#include "properties/scripts/verdict.hpp"

namespace lockstep::script {

/// Looks for samples that are used twice in one epoch, beyond the sampler's padding.
Check judge_samples(const Ranks& ranks);
/// Looks for a loader that shuffles, but in the same way as in the epoch before.
Check judge_shuffle(const Ranks& ranks);

/// Whether every rank draws the same batch, and then takes its own rows from it.
bool slices_batches_by_hand(const Ranks& ranks);

}  // namespace lockstep::script
