#pragma once

#include "properties/observe/observation.hpp"

namespace lockstep {

/// Names the ranks that never returned and where they wait, or the first to die and how.
Symptom symptom_of(const Stop& stop);

}  // namespace lockstep
