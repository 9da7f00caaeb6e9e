#pragma once

#include "properties/judges/diagnosis.hpp"

namespace lockstep {

/// Returns the tightest declaration under which a failed call passes, along with longer calls like
/// it. Returns nothing if none does, or if the target loses too little to be compressing.
std::optional<Lossy> fitting_format(int ranks, const Call& failed, const Probe& probe);

/// Returns the note that suggests such a declaration.
std::string describe_fit(const Lossy& fit);

}  // namespace lockstep
