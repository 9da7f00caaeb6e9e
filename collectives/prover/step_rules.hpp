#pragma once

#include <optional>

#include "collectives/prover/proof.hpp"

// What can be wrong with one step, whatever the others do.
namespace lockstep {

/// `scratch_count` is the size of that buffer on this rank. `verb` is such as "reads".
std::optional<Flaw> bounds_flaw(const Range& range, std::string_view verb, const Shape& shape,
                                std::size_t scratch_count);
/// Out of place, the input is the caller's.
std::optional<Flaw> input_flaw(const Range& written, const Shape& shape);
/// A local step may write just over an operand, or clear of it.
std::optional<Flaw> overlap_flaw(const Range& read, const Range& written, const Shape& shape,
                                 int rank);

/// The first flaw of bounds, peers or lengths in one rank's steps, or race within an exchange.
/// Ranks share no memory and run their steps in turn, so there can be no other race.
std::optional<Flaw> first_step_flaw(const Schedule& schedule, const Shape& shape, int rank,
                                    const SiteNamer& name);

}  // namespace lockstep
