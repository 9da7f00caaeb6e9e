#pragma once

#include "properties/scripts/verdict.hpp"

namespace lockstep::script {

/// Looks for samples that are used twice in one epoch, beyond the sampler's padding.
Check judge_samples(const Ranks& ranks);
/// Looks for a loader that shuffles, but in the same way as in the epoch before.
Check judge_shuffle(const Ranks& ranks);

/// Says that the ranks have drawn unequal numbers of batches by that step, or nothing.
std::string describe_uneven_loaders(const Ranks& ranks, std::size_t step);
/// Returns a warning if the first `steps` steps suggest that the ranks will not end together.
std::optional<Mistake> find_uneven_epochs(const Ranks& ranks, std::size_t steps);

/// Whether every rank draws the same batch, and then takes its own rows from it.
bool slices_batches_by_hand(const Ranks& ranks);

}  // namespace lockstep::script
