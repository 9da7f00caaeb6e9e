#pragma once

#include <optional>

#include "collectives/prover/proof.hpp"

// The flaws that can be found in a single step, without running the schedule.
namespace lockstep {

/// Checks that the range lies within its buffer. `scratch_count` is the size of this rank's scratch
/// buffer, and `verb` is a word for the message, such as "reads".
std::optional<Flaw> bounds_flaw(const Range& range, std::string_view verb, const Shape& shape,
                                std::size_t scratch_count);
/// Checks that a step writes nothing that stays the caller's: the input out of place, the buffers
/// of a rank that gets no output, or another rank's share in a scatter.
std::optional<Flaw> ownership_flaw(const Range& written, const Shape& shape, int rank);
/// Checks that a copy or a reduction writes either exactly over its operand or clear of it.
std::optional<Flaw> overlap_flaw(const Range& read, const Range& written, const Shape& shape,
                                 int rank);

/// Returns the first flaw in one rank's steps: a range out of bounds, an unknown peer, unequal
/// lengths, or a race within a step. Ranks share no memory and each runs its steps in order, so
/// there can be no other race.
std::optional<Flaw> first_step_flaw(const Schedule& schedule, const Shape& shape, int rank,
                                    const SiteNamer& name);

}  // namespace lockstep
